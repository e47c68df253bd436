"""Reading known pulsars and birdies."""
