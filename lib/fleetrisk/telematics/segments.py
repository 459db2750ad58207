"""What happened between each kept ping and the next: driving, standing or silence, and speeding."""

import numpy as np

from fleetrisk.compiled import inner
from fleetrisk.telematics.reach import LONGEST_SILENCE
from fleetrisk.telematics.records import KMH, NO_SPEED, PER_KMH, Array, Limits
from fleetrisk.telematics.track import distance, is_jump, step_jumps

SEGMENT = np.dtype(
    [
        ("metres", "f8"),  # driven; or, in a silence, unobserved
        ("driving", "i8"),  # milliseconds, from the opening ping; 0 when standing
        ("stay_end", "i8"),  # the fix by which a stay from the opening ping would be long enough; 0 if there is none
        ("in_stay", "?"),
        ("speeding", "i1"),
    ],
    align=True,
)
UNKNOWN, WITHIN, ABOVE, ABOVE_BY_POSITIONS = -1, 0, 1, 2
_ROUNDING = 1e-9


@inner()
def classify(track: Array, pings: Array, segments: Array, limits: Limits) -> None:
    _mark_stays(track, segments, limits)
    unconfirmed = False
    for at in range(len(track) - 1):
        fix, after, segment = track[at], track[at + 1], segments[at]
        elapsed = after.time - fix.time
        segment.metres, segment.driving, segment.speeding = 0.0, 0, UNKNOWN
        metres = 0.0 if is_jump(fix.step, elapsed, limits) else fix.step
        if elapsed >= limits.silence:
            # An end that its other neighbour disowns may be a bad fix, with no one on this side to tell.
            trusted = not step_jumps(track, at - 1, limits) and not step_jumps(track, at + 1, limits)
            if trusted and elapsed <= LONGEST_SILENCE and metres > limits.stay_radius:
                segment.metres = metres
            continue
        if elapsed <= limits.dense and not np.isnan(fix.speed + after.speed):
            metres = (fix.speed + after.speed) / 2 * elapsed
        if segment.in_stay or metres < limits.driving_speed * elapsed - _ROUNDING:
            continue
        segment.metres, segment.driving = metres, elapsed
        if elapsed >= limits.slow_segment:
            segment.driving = min(elapsed, max(1, round(round(metres) / limits.slow_speed)))
        if pings[fix.ping].limit != NO_SPEED:
            allowed = pings[fix.ping].limit * (KMH / PER_KMH) + limits.tolerance + _ROUNDING
            if np.isnan(fix.speed):
                segment.speeding = ABOVE_BY_POSITIONS if metres > allowed * elapsed else WITHIN
                unconfirmed = True
            else:
                segment.speeding = ABOVE if fix.speed > allowed else WITHIN
    if unconfirmed:
        _confirm_speeding(segments[: len(track) - 1], limits)


@inner()
def _confirm_speeding(segments: Array, limits: Limits) -> None:
    first = 0
    while first < len(segments):
        end, held = first, 0
        while end < len(segments) and segments[end].speeding == ABOVE_BY_POSITIONS:
            held += segments[end].driving
            end += 1
        for at in range(first, end):
            segments[at].speeding = ABOVE if held >= limits.hold else WITHIN
        first = end + 1


@inner()
def _stays(track: Array, anchor: int, end: int, radius: float) -> bool:
    # From the far end, where a moving vehicle gives itself away at once.
    for at in range(end, anchor, -1):
        if distance(track[anchor], track[at]) > radius:
            return False
    return end > anchor


@inner()
def _mark_stays(track: Array, segments: Array, limits: Limits) -> None:
    """Marks the union of all stays. Each step goes to the last anchor that extends one, so time is linear."""
    end = 0
    for at in range(len(track)):
        segments[at].stay_end, segments[at].in_stay = 0, False
        if track[at].step > limits.stay_radius:
            continue
        end = max(end, at)
        while (
            track[end].time - track[at].time < limits.stay
            and end + 1 < len(track)
            and track[end + 1].time - track[end].time < limits.standstill
        ):
            end += 1
        if track[end].time - track[at].time >= limits.stay:
            segments[at].stay_end = end
    anchor, proven = 0, False
    while anchor < len(track):
        end = segments[anchor].stay_end
        if not proven and not (end and _stays(track, anchor, end, limits.stay_radius)):
            anchor += 1
            continue
        for at in range(anchor, end):
            segments[at].in_stay = True
        later = end
        while later > anchor and not _stays(track, later, segments[later].stay_end, limits.stay_radius):
            later -= 1
        anchor, proven = (later, True) if later > anchor else (end + 1, False)
    for at in range(1, len(track) - 1):
        if segments[at - 1].in_stay and not segments[at].in_stay:
            segments[at].in_stay = _prolongs_stay(track, segments, at, limits)


@inner()
def _prolongs_stay(track: Array, segments: Array, at: int, limits: Limits) -> bool:
    """A stay that is long enough goes on for as long as the vehicle keeps near its anchor, as in a yard."""
    if track[at + 1].time - track[at].time >= limits.standstill:
        return False
    for anchor in range(at - 1, -1, -1):
        if not segments[anchor].in_stay or track[at].time - track[anchor].time > limits.stay + limits.standstill:
            break
        if 0 < segments[anchor].stay_end <= at and _stays(track, anchor, at + 1, limits.stay_radius):
            return True
    return False
