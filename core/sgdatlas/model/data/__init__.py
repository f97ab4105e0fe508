"""What the student learns from: the law of the inputs, and the teacher that labels them."""
