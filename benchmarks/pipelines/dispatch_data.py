"""An invented airline: its flights, bookings, baggage prices and travel rules, and what passengers write."""

from random import Random
from string import ascii_uppercase

from benchmarks.pipelines.corpus import Index
from benchmarks.pipelines.voice import Json

AIRPORTS = {"Lisbon": 1850, "Oslo": 980, "Athens": 2400, "Vienna": 1240, "Dubai": 5480, "Boston": 5100, "Nice": 1010}
FARES = {"Light": (15, 14), "Classic": (23, 11), "Flex": (26, 8)}  # Kilograms allowed, and euros for each one more.
MESSAGES = {
    "flight_status": ["What time does {flight} leave today?", "is {flight} on time? when do we depart",
                      "My mum is on {flight}, could you tell me the departure time?"],
    "baggage_fee": ["Booking {pnr}: my bag weighs {kg} kg, what will I pay?",
                    "How much extra for a {kg}kg suitcase? Ref {pnr}"],
    "compensation": ["Our flight landed really late, booking {pnr}. What compensation do I get?",
                     "I want to claim for the delay on {pnr}. How much am I owed?"],
}  # fmt: skip
OPENERS = ["", "", "Hi, ", "Hello. ", "Good morning! ", "Sorry to bother you. "]
ENDINGS = ["", "", "", " Thanks", " Reply to sam.k@example.org please.", " Thank you!"]
# A title, two questions, the rule, and the figure in it.
RULES = [
    ("Pets in the cabin", "How heavy can my pet be in the cabin?", "Weight limit for a dog as a cabin pet?",
     "A pet may travel in the cabin if it weighs no more than {} with its carrier.", "8 kg"),
    ("Online check-in", "When does online check-in open?", "How early can I check in online?",
     "Online check-in opens {} before departure.", "30 hours"),
    ("Pregnancy", "Until when can I fly during pregnancy?", "What's your pregnancy cut-off?",
     "You may fly up to {} of pregnancy without a doctor's letter.", "28 weeks"),
    ("Name corrections", "What does a name correction cost?", "Fee for a correction to the name on my ticket?",
     "A name correction costs {} per ticket.", "45 euros"),
    ("Bicycles", "What's the price to bring a bicycle?", "Can I take my bicycle, and for how much?",
     "A boxed bicycle is carried for {} each way.", "65 euros"),
    ("Power banks", "How big a power bank is allowed?", "Is there a limit on power banks?",
     "Power banks of up to {} are allowed in hand luggage only.", "100 Wh"),
    ("Children travelling alone", "From what age can children travel alone?", "Minimum age for children flying alone?",
     "Children may travel alone from the age of {}.", "14 years"),
    ("Vouchers", "How long is a voucher valid?", "When will my voucher expire?",
     "A voucher is valid for {} from the day of issue.", "18 months"),
    ("Refunds", "How long do refunds take?", "When will a refund reach my card?",
     "Refunds reach the original card within {}.", "12 days"),
    ("Lounge", "What does a lounge pass cost?", "Price of the lounge?",
     "A lounge pass costs {} when bought in the app.", "39 euros"),
]  # fmt: skip
_NOTES = ["Partner airlines have their own terms.", "Ask our staff if in doubt.", "This applies to every fare."]
ARTICLES = [f"{title}\n{rule.format(value)} {_NOTES[n % 3]}" for n, (title, _, _, rule, value) in enumerate(RULES)]
INDEX = Index(ARTICLES)
FLIGHTS: dict[str, Json] = {}
BOOKINGS: dict[str, Json] = {}


def _fill(rng: Random) -> None:
    for number in rng.sample(range(102, 990), 90):
        start, late = rng.randrange(360, 1200, 5), rng.choice([0, 0, 15, 25, 40, 70])
        FLIGHTS[f"VQ{number}"] = {
            "FlightNumber": f"VQ{number}",
            "Destination": rng.choice(list(AIRPORTS)),
            "Status": "DELAYED" if late else "ON_TIME",
            "ScheduledDeparture": "{:02}:{:02}".format(*divmod(start, 60)),
            "EstimatedDeparture": "{:02}:{:02}".format(*divmod(start + late, 60)),
            "Gate": f"{rng.choice('ABC')}{rng.randint(1, 32)}",
        }
    for _ in range(100):
        reference, city = "".join(rng.choices(ascii_uppercase, k=5)) + rng.choice("23456789"), rng.choice([*AIRPORTS])
        fare = rng.choice(list(FARES))
        BOOKINGS[reference] = {
            "Reference": reference,
            "Passengers": rng.randint(1, 4),
            "Fare": {"Name": fare, "AllowanceKg": FARES[fare][0], "ExcessEurPerKg": FARES[fare][1]},
            "LastFlown": {"To": city, "DistanceKm": AIRPORTS[city], "ArrivalDelayMinutes": rng.randint(185, 420)},
        }


def entitlement(distance: int) -> int:
    return 250 if distance <= 1500 else 400 if distance <= 3500 else 600


_fill(Random(5))
