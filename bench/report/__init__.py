"""The leaderboard's Markdown and figures."""
