"""What every layer above the engine uses: messages, checks of arguments, and the machine's resources."""
