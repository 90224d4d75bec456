"""From a user's table to cells and back. Every message about data is worded here."""
