"""Speed as ratios against plain baselines, all from one run."""
