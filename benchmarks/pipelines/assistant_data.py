"""An invented letting agency: tenants, leases, ledgers, repairs and contractors, and what its staff ask."""

from datetime import date, timedelta
from itertools import product
from random import Random

from benchmarks.pipelines.voice import Json

QUESTIONS = {
    "end": ["When does {}'s lease end?", "what's the lease expiry for {}", "{} is asking when their lease runs out."],
    "owed": ["How much does {} owe us?", "Outstanding balance for {} please", "Is {} behind? How much do they owe?"],
    "rise": ["What would {}'s rent be after a {}% increase?", "If we increase {}'s rent by {}%, what does it come to?"],
    "phone": ["Who do I ring about the open repair at {}'s place? Need a number.",
              "Phone number of the contractor on {}'s open repair?"],
}  # fmt: skip
_FIRST = ["Amara", "Bastian", "Carys", "Dmitri", "Elif", "Farid", "Greta", "Hamish", "Imogen", "Jonas", "Keiko", "Luis"]
_LAST = ["Whitlock", "Adeyemi", "Novak", "Pereira", "Sandhu", "Kowalski", "Fairley", "Rahman", "Dufresne"]
_FIRMS = ["Apex Plumbing", "Brightwire Electrical", "Corner Joinery", "Dryseal Roofing", "Evenheat", "Fixwell & Sons"]
_JOBS = ["Leaking tap", "No hot water", "Window will not shut", "Damp in bedroom", "Extractor fan noisy", "Door lock"]
_STREETS = ["Alder Court", "Mill Lane", "Quay House", "Station Road", "Orchard Mews"]

TENANTS: list[Json] = []
LEASES: dict[str, Json] = {}
LEDGERS: dict[str, list[Json]] = {}
REPAIRS: dict[str, list[Json]] = {}
CONTRACTORS: dict[str, Json] = {}


def _fill(rng: Random) -> None:
    for n, firm in enumerate(_FIRMS * 2):
        phone, key = f"0113 496 0{rng.randint(100, 999)}", f"ctr_{n + 41}"
        CONTRACTORS[key] = {"contractorId": key, "name": firm + " North" * (n > 5), "phone": phone, "insured": True}
    for n, (first, last) in enumerate(product(_FIRST, _LAST)):
        lease, unit, rent = f"LS-{20400 + 37 * n}", f"U{310 + 3 * n}", rng.randrange(640, 1900, 5)
        email = rng.choice([f"{first}.{last}@example.com".lower(), None])
        TENANTS.append({"name": f"{first} {last}", "email": email, "leaseId": lease, "unitId": unit})
        end = date(2026, 4, 1) + timedelta(rng.randrange(330))
        LEASES[lease] = {
            "leaseId": lease,
            "address": f"{rng.randint(1, 60)} {rng.choice(_STREETS)}",
            "startDate": (end - timedelta(rng.choice([545, 700, 910]))).isoformat(),
            "endDate": end.isoformat(),
            "monthlyRent": rent,
            "deposit": rent + rng.randrange(80, 300, 10),
        }
        charges = [("Rent", rent, "paid"), ("Rent", rent, rng.choice(["paid", "unpaid"]))]
        charges += [(item, rng.randint(2000, 14000) / 100, "unpaid") for item in ("Water", "Parking", "Late fee")]
        LEDGERS[lease] = [{"item": i, "amount": a, "status": s} for i, a, s in charges[: rng.randint(3, 5)]]
        states = [*["closed"] * rng.randint(0, 2), "open"]
        REPAIRS[unit] = [
            {"ticket": f"WO-{rng.randint(1000, 9999)}", "summary": job, "status": state, "contractorId": contractor}
            for state, job, contractor in zip(
                states, rng.sample(_JOBS, 3), rng.sample(list(CONTRACTORS), 3), strict=False
            )
        ]


_fill(Random(11))
