"""Reading users' schematics. Every file is taken as untrusted: its sizes are checked before anything is allocated."""
