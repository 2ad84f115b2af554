"""What each command does, directory to directory."""
