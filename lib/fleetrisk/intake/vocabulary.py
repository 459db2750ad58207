"""What fleets, insurers and crash databases call their columns."""

import re
from collections.abc import Iterable
from functools import lru_cache

from fleetrisk.sources.labels import UNIT_WORDS, words_of

_ID = "(id|no|nr|nb|num|number|code|key|ref|reference)"
_WHEN = "(date)?(time|date|timestamp|ts|at|dt)(stamp)?"
_LAT, _LON = "lat(itude)?", "(lon|lng|long|longitude?)"
_START = "(trip)?(start(ed)?|begin|from|origin|org|departure)"
_END = "(trip)?(end(ed)?|stop|to|dest?(ination)?|arrival)"
_SUM = "(amount|cost|paid|loss)?"
_COVER = "(cover(age)?|policy|period)?"

# Each name of ours with patterns for theirs, the likeliest first. They match a header without its spaces and unit.
_PATTERNS = {
    "vehicle_id": (
        f"(vehicle|veh|truck|lorry|van|car|bus|cab|taxi){_ID}|车辆编号",
        f"(licen[cs]e|number|vehicle)?plate{_ID}?|(vehicle)?reg(istration)?{_ID}?|vrn|vrm|vin|lic{_ID}|车牌号?码?",
        f"vehicle(name)?|truck|(unit|asset|fleet){_ID}|unit|asset",
        f"(device|tracker){_ID}?|imei",
        "devicename",
        f"(driver|policy){_ID}?|idpol",
    ),
    "time": (
        f"(gps|fix|ping|position|location){_WHEN}|(gps|定位)时间",
        f"(device|event|record(ed)?)?{_WHEN}|时间|epoch",
    ),
    "lat": (f"(gps|position|location)?{_LAT}|纬度",),
    "lon": (f"(gps|position|location)?{_LON}|经度",),
    "speed": ("(gps|vehicle|ground|position)?(speed|spd|velocity)|(gps)?速度|车速",),
    "speed_limit": ("(posted|road)?(speed|spd)lim(it|t)?|postedspeed|限速",),
    "load": ("(cargo|pay)?load(weight)?|(cargo|net)weight|cargo|载重",),
    "load_state": ("(load|cargo)(state|status)|(is)?(loaded|laden|occupied)",),
    "road_class": ("road(class|type|category)|highway|道路类型",),
    "start_time": (f"{_START}{_WHEN}", _START),
    "end_time": (f"{_END}{_WHEN}", _END),
    "distance": ("(trip|total|transportation|driven)?(distance|dist|mileage)(driven|travell?ed)?|km|miles|里程",),
    "driving_time": ("(driving|drive|moving)(time|duration)",),
    **{f"{side}_{axis}": (f"{place}{name}", f"{place}{_LAT}{_LON}")
       for side, place in (("start", _START), ("end", _END))
       for axis, name in (("lat", _LAT), ("lon", _LON))},
    "max_speed": ("(max|maximum|top)speed",),
    "speeding_time": ("speedingduration",),
    "capacity": ("(load|payload|rated|carrying)?capacity|(max|rated)(pay)?load|payload|核定载质量",),
    "age": ("(vehicle?|veh|truck)age|车龄",),
    "ncd": ("noclaims?(discount|bonus)|ncb|bonusmalus",),
    "body_type": ("(vehicle|veh)?body(type|style)?", "(vehicle|veh|truck)(type|class|category)|车型"),
    "region": ("geoid|(county)?fips(code)?|adcode|(home)?region(code|id)?", "(home)?(county|area|district)(code|id)?"),
    "cover_start": (f"{_COVER}(start|begin|from|inception|effective)(date)?|起保日期",),
    "cover_end": (f"{_COVER}(end|to|expiry|expiration)(date)?|终保日期",),
    "timezone": ("tz",),
    "claim_id": (f"claim{_ID}|idclaim|赔案号", "claim|id|ref(erence)?"),
    "date": (
        f"(accident|loss|crash|incident|occur(rence)?|event){_WHEN}|dateof(accident|loss|incident)|出险(日期|时间)",
        "claimdate|date",
    ),
    "amount": (
        f"(total|gross|claim)?incurred{_SUM}",
        "(total|claim|loss|paid)?(amount|cost|charge|paid|payment)|total|赔款",
    ),
    "vehicle_damage": (f"(vehicle|own)damage{_SUM}",),
    "property_damage": (f"(thirdparty|tp)?property(damage)?{_SUM}|tppd",),
    "bodily_injury": (f"(thirdparty|tp)?(bodily|personal)injury{_SUM}|injury(amount|cost|paid)|tpbi",),
    "reserve": ("(case|outstanding)?reserves?(amount)?|outstanding",),
    "pre_collision_state": ("pre(collision|crash)(state|movement)|(vehicle)?man(oeuvre|euver)",),
    "suspicious": ("(is)?(suspicious|fraud(ulent)?)(flag)?",),
    "peril": ("guarantee|(loss|claim)(cause|type)|causeofloss",),
    "status": ("claimstatus",),
    "report_date": ("(report(ed)?|notifi(ed|cation))(date|on)|date(reported|notified)",),
    "valuation_date": ("(valuation|evaluation|asof)(date)?",),
    # Of crash tables
    "crash": (f"(crash|accident|collision|case)({_ID}|index)|stcase|numacc", "crash"),
    "severity": (
        "(driver|casualty|injury|inj)sev(erity)?|injury|grav",
        "(max|accident|crash|collision)?sev(erity)?(ir)?|acrainj",
    ),
    "weight": ("(sampling|survey|case)?(weight|wgt)",),
}  # fmt: skip

_SUFFIX = "|".join([*(unit for units in UNIT_WORDS.values() for unit in units.values()), "tons?|utc|gmt|local|years"])


@lru_cache(maxsize=1 << 14)
def _stems(header: str) -> set[str]:
    words = words_of(header)
    return {words.replace("_", ""), re.sub(f"_(in_)?({_SUFFIX})$", "", words).replace("_", "")}


def candidates(ours: str, headers: Iterable[str]) -> list[list[str]]:
    """The headers that may stand for our name, in ranks of equally likely ones."""
    left, ranks = list(headers), []
    for pattern in (ours.replace("_", ""), *_PATTERNS.get(ours, ())):
        if found := [header for header in left if any(re.fullmatch(pattern, stem) for stem in _stems(header))]:
            ranks.append(found)
            left = [header for header in left if header not in found]
    return ranks
