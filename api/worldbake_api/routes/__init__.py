"""The routes. The app includes the `router` of every module here, and guards it."""
