"""What each `dimbal` command does, apart from its command line."""
