"""What every other folder shares: action sets, settings, results and errors."""
