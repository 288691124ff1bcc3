"""What each command does. Heavy libraries are imported only by the commands that need them."""
