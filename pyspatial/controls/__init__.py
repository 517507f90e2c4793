"""Camera controls: a synthetic move laid over an observed camera path."""
