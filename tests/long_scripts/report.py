"""Build the monthly sales report from an export of orders."""

import csv
import io
import json
import logging
import statistics
import tempfile
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import click

log = logging.getLogger("report")

TAX = {"DE": Decimal("0.19"), "FR": Decimal("0.20"), "US": Decimal("0.07")}
DISCOUNTS = [(Decimal(500), Decimal("0.10")), (Decimal(100), Decimal("0.05"))]
DEFAULTS = {"currency": "EUR", "top": 3, "cache": True, "format": "text"}
EXPORT = """\
id,day,customer,country,product,count,price
1,2025-03-01,Ada,DE,lamp,2,39.90
2,2025-03-01,Bo,FR,desk,1,249.00
3,2025-03-04,Cy,US,chair,4,129.50
4,2025-03-09,Ada,DE,shelf,3,59.00
5,2025-03-15,Di,FR,lamp,1,39.90
6,2025-03-21,Bo,FR,chair,2,129.50
7,2025-03-28,Eli,US,desk,3,249.00
"""


class ReportError(Exception):
    """The export cannot be used."""


@dataclass
class Order:
    id: int
    day: date
    customer: str
    country: str
    product: str
    count: int
    price: Decimal

    @property
    def net(self):
        return self.count * self.price

    @property
    def discount(self):
        for threshold, rate in DISCOUNTS:
            if self.net >= threshold:
                return self.net * rate
        return Decimal(0)

    @property
    def gross(self):
        return (self.net - self.discount) * (1 + TAX[self.country])


@dataclass
class Summary:
    total: Decimal = Decimal(0)
    orders: int = 0
    by_country: dict = field(default_factory=dict)
    by_week: dict = field(default_factory=dict)
    best: list = field(default_factory=list)
    median: float = 0.0


class Cache:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.hits = 0
        self.misses = 0

    def path(self, key):
        return self.folder / f"{key}.json"

    def get(self, key):
        path = self.path(key)
        if path.exists():
            self.hits += 1
            return json.loads(path.read_text())
        self.misses += 1
        return None

    def put(self, key, value):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path(key).write_text(json.dumps(value, default=str))


def parse_order(row):
    try:
        return Order(
            id=int(row["id"]),
            day=date.fromisoformat(row["day"]),
            customer=row["customer"].strip(),
            country=row["country"].upper(),
            product=row["product"],
            count=int(row["count"]),
            price=Decimal(row["price"]),
        )
    except (KeyError, ValueError) as error:
        raise ReportError(f"bad row {row!r}") from error


def read_orders(text):
    orders = [parse_order(row) for row in csv.DictReader(io.StringIO(text))]
    log.info("read %d orders", len(orders))
    return orders


def validate(orders):
    seen = set()
    for order in orders:
        if order.id in seen:
            raise ReportError(f"order {order.id} is there twice")
        if order.country not in TAX:
            raise ReportError(f"no tax rate for {order.country}")
        if order.count < 1:
            raise ReportError(f"order {order.id} is empty")
        seen.add(order.id)


def week_of(day):
    return day - timedelta(days=day.weekday())


def group(orders, key):
    totals = defaultdict(Decimal)
    for order in orders:
        totals[key(order)] += order.gross
    return dict(sorted(totals.items()))


def best_sellers(orders, top):
    counts = Counter()
    for order in orders:
        counts[order.product] += order.count
    return [name for name, _ in counts.most_common(top)]


def summarise(orders, top):
    summary = Summary()
    summary.orders = len(orders)
    summary.total = sum(order.gross for order in orders)
    summary.by_country = group(orders, lambda order: order.country)
    summary.by_week = group(orders, lambda order: str(week_of(order.day)))
    summary.best = best_sellers(orders, top)
    summary.median = float(statistics.median(order.gross for order in orders))
    return summary


def money(amount, currency):
    return f"{amount:,.2f} {currency}"


def bar(amount, largest, width=20):
    return "#" * round(width * amount / largest)


def as_text(summary, currency):
    lines = [f"{summary.orders} orders, {money(summary.total, currency)}"]
    for title, totals in (("Countries", summary.by_country), ("Weeks", summary.by_week)):
        lines.append(title)
        largest = max(totals.values())
        for name, amount in totals.items():
            lines.append(f"  {name:<12}{money(amount, currency):>16} {bar(amount, largest)}")
    lines.append("Best sellers: " + ", ".join(summary.best))
    return "\n".join(lines)


def as_json(summary, currency):
    return json.dumps({"currency": currency, **asdict(summary)}, default=str, indent=2)


RENDERERS = {"text": as_text, "json": as_json}


def loyal_customers(orders):
    visits = Counter(order.customer for order in orders)
    return sorted(name for name, count in visits.items() if count > 1)


def forecast(summary, weeks=2):
    amounts = [float(amount) for amount in summary.by_week.values()]
    slope, intercept = statistics.linear_regression(range(len(amounts)), amounts)
    return [intercept + slope * (len(amounts) + n) for n in range(weeks)]


def write_csv(summary, path):
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["country", "gross"])
        for country, amount in summary.by_country.items():
            writer.writerow([country, f"{amount:.2f}"])


@click.command()
@click.option("--currency", default=None, help="Shown after each amount.")
@click.option("--top", type=int, default=None, help="How many best sellers to list.")
@click.option("--format", type=click.Choice(sorted(RENDERERS)), default=None)
@click.option("--cache/--no-cache", default=None, help="Reuse earlier summaries.")
def options(**given):
    """Options that are not given stay None, so that the defaults apply."""
    return given


def load_settings(argv):
    given = options.main(argv, standalone_mode=False)
    log.debug("options: %r", given)
    assert given["cache"] is None, "--cache was not given"
    settings = dict(DEFAULTS)
    settings.update({name: value for name, value in given.items() if value is not None})
    return settings


def cached_summary(orders, settings, cache):
    key = f"summary-{len(orders)}-{settings['top']}"
    if settings["cache"] and cache.get(key):
        log.info("the summary has not changed")
    summary = summarise(orders, settings["top"])
    if settings["cache"]:
        cache.put(key, asdict(summary))
    return summary


def check_totals(summary):
    assert summary.total == sum(summary.by_country.values())
    assert summary.total == sum(summary.by_week.values())
    assert len(summary.best) <= 3


def main():
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    orders = read_orders(EXPORT)
    validate(orders)
    print("Loyal customers:", ", ".join(loyal_customers(orders)))
    with tempfile.TemporaryDirectory() as folder:
        cache = Cache(Path(folder) / "cache")
        settings = load_settings(["--currency", "EUR", "--top", "2"])
        summary = cached_summary(orders, settings, cache)
        summary = cached_summary(orders, settings, cache)
        check_totals(summary)
        write_csv(summary, Path(folder) / "countries.csv")
        print(RENDERERS[settings["format"]](summary, settings["currency"]))
        print("Forecast:", [round(amount) for amount in forecast(summary)])
        print(f"cache: {cache.hits} hits, {cache.misses} misses")


if __name__ == "__main__":
    main()
