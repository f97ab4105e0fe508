"""The scans over d, γ and p that lie behind the Escape and Limits pages."""
