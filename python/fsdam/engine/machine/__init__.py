"""How the engine uses the machine: devices, threads and blocks. No statistics."""
