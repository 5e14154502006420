"""What the hosts' exports share."""
