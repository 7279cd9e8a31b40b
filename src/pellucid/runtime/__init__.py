"""What every layer needs: compilation, vector lanes, threads, progress and errors."""
