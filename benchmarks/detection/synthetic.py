"""Generated feeds of kinds that the real ones lack."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.detection.feeds import BY_DAY, Replay, as_csv, typed

_DAYS = pd.date_range("2025-09-03", periods=240)


def orders() -> Replay:
    """Quiet weekends and holidays, growth, rising ids, refunds, and a discount that is mostly zero."""
    random, files, last = np.random.default_rng(1), {}, 0
    for index, day in enumerate(_DAYS):
        is_off = day.weekday() >= 5 or f"{day:%m-%d}" in ("10-03", "12-25", "12-26", "01-01", "04-06")
        rows = random.poisson(600 * 1.002**index * (0.3 if is_off else 1) * random.lognormal(0, 0.03))
        frame = {
            "id": last + 1 + np.arange(rows),
            "placed": day + pd.to_timedelta(np.sort(random.integers(6 * 3600, 86_400, rows)), "s"),
            "shop": random.choice(["web", "app", "phone", "kiosk"], rows, p=[0.5, 0.3, 0.15, 0.05]),
            "customer": [f"C{number}" for number in random.integers(1, 50_000, rows)],
            "amount": (random.lognormal(3, 1, rows) * random.choice([1, -1], rows, p=[0.9, 0.1])).round(2),
            "discount": (random.exponential(5, rows) * (random.random(rows) < 0.04)).round(2),
            "items": random.geometric(0.5, rows),
        }
        files[f"{day:%Y-%m-%d}.csv"], last = as_csv(pd.DataFrame(frame)), last + rows
    columns = typed(int="id items", timestamp="placed", text="shop customer", float="amount discount")
    return Replay({"columns": columns}, files, ("placed",))


def cases() -> Replay:
    """Twenty districts' running totals, from almost nothing, in waves."""
    random, files = np.random.default_rng(2), {}
    weights, totals = random.lognormal(0, 1, 20), np.zeros((3, 20), int)
    for index, day in enumerate(_DAYS):
        rate = (
            weights * min(1.15**index, 40) * (1.2 + np.sin(index / 15)) * (0.4 if day.weekday() == 6 else 1)
        )
        totals += random.poisson([rate * 12, rate, rate * 0.02])
        frame = {"date": f"{day:%Y-%m-%d}", "district": [f"district {number}" for number in range(20)]}
        frame |= dict(zip(["tests", "cases", "deaths"], totals, strict=True))
        files[f"{day:%Y-%m-%d}.csv"] = as_csv(pd.DataFrame(frame))
    columns = typed(date="date", text="district", int="tests cases deaths")
    return Replay(
        {"as_of": BY_DAY, "key": ["date", "district"], "columns": columns}, files, ("date",), ("district",)
    )


def climate() -> Replay:
    """Twelve stations a month: temperatures that cross zero, and snow for part of the year."""
    random, files = np.random.default_rng(3), {}
    offsets = random.normal(0, 3, 12)
    for month in pd.period_range("2010-05", periods=150, freq="M"):
        mean = 7 - 11 * np.cos((month.month - 1) * np.pi / 6) + random.normal(0, 1.5) + offsets
        frame = {
            "month": str(month),
            "station": [f"S{number:02d}" for number in range(12)],
            "low": (mean - random.gamma(8, 0.6, 12)).round(1),
            "high": (mean + random.gamma(8, 0.6, 12)).round(1),
            "rain": (random.gamma(4, 15) * random.lognormal(0, 0.3, 12)).round(1),
            "snow": (np.maximum(2 - mean, 0) * random.gamma(3, 2, 12)).round(),
        }
        files[f"{month}.csv"] = as_csv(pd.DataFrame(frame))
    return Replay(
        {"columns": typed(text="month station", float="low high rain snow")}, files, ("month",), ("station",)
    )


def events() -> Replay:
    """A log of irregular size with a heavy tail, and no declared columns, so that all is text."""
    random, files, last = np.random.default_rng(4), {}, 0
    for index in range(200):
        rows = int(random.lognormal(6, 0.6))
        frame = {
            "event": last + 1 + np.arange(rows),
            "path": [f"/page/{page}" for page in random.zipf(1.6, rows) % 500],
            "method": random.choice(["GET", "POST", "DELETE"], rows, p=[0.8, 0.19, 0.01]),
            "status": random.choice([200, 304, 404, 500], rows, p=[0.85, 0.1, 0.045, 0.005]),
            "bytes": (random.pareto(1.5, rows) * 2000).astype(int),
            "skew": random.normal(0, 40, rows).round(3),
        }
        files[f"log_{index:04d}.csv"], last = as_csv(pd.DataFrame(frame)), last + rows
    return Replay({}, files)


def power() -> Replay:
    """A house's quarter hours: sun by the season and the cloud, and a battery that rests on dull days."""
    random, files, hours = np.random.default_rng(5), {}, np.arange(96) / 4
    for day in _DAYS:
        length = 12 - 4 * np.cos((day.dayofyear + 10) * np.pi / 182.5)
        sun = np.maximum(np.cos((hours - 12) * np.pi / length), 0) * (abs(hours - 12) < length / 2)
        solar = (sun * length**2 * 30 * random.beta(0.7, 1) * random.uniform(0.7, 1, 96)).round()
        load = (random.lognormal(5.5, 0.6, 96) * (0.2 if random.random() < 0.07 else 1)).round()
        is_resting = solar.sum() < load.sum() / 2
        battery = random.normal(0, 2, 96) if is_resting else np.clip(solar - load, -2000, 2000)
        frame = {
            "at": day + pd.to_timedelta(hours, "h"),
            "solar": solar,
            "load": load,
            "battery": battery.round(1),
        }
        frame["grid"] = (load - solar + battery + random.normal(0, 3, 96)).round(1)
        files[f"{day:%Y-%m-%d}.csv"] = as_csv(pd.DataFrame(frame))
    return Replay({"columns": typed(timestamp="at", float="solar load battery grid")}, files, ("at",))


SYNTHETIC: dict[str, Callable[[], Replay]] = {
    generate.__name__: generate for generate in (orders, cases, climate, events, power)
}
