"""From files as users have them to blocks of rows."""
