"""What a world's files hold, and how each is encoded."""
