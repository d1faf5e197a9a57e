"""What is written for people to read: the leaderboard, its LaTeX and CSV, contact sheets and pages of mistakes."""
