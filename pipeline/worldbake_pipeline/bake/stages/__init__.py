"""What each task of a plan does. A task reads earlier tasks' files, and leaves its own and a record."""
