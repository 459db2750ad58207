"""From pings to trips, on arrays: cleaning, the condition catalogue and regions."""
