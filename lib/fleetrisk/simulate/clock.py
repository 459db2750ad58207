"""The simulated days on the local clock. Instants are Unix milliseconds throughout the simulator."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

TIMEZONE = "America/Chicago"
SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
BAND_STARTS = {"late_night": 0, "morning": 5, "daytime": 8, "dusk": 17, "early_night": 19}


class Calendar:
    def __init__(self, start: date, days: int) -> None:
        self.start = start
        self.days = days
        self.band_edges = np.array(
            [self._instant(day, hour) for day in range(days + 1) for hour in BAND_STARTS.values()]
        )
        self.midnights = self.band_edges[:: len(BAND_STARTS)]

    def _instant(self, day: int, hour: int) -> int:
        return int(datetime.combine(self.start + timedelta(day), time(hour), ZoneInfo(TIMEZONE)).timestamp()) * SECOND

    def day_of(self, instants: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.midnights, instants, side="right") - 1

    def dates(self, days: np.ndarray) -> np.ndarray:
        return np.datetime64(self.start, "D") + days.astype("timedelta64[D]")
