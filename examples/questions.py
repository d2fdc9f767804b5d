"""Questions for each app, with what a right answer has to contain."""

HELP_CENTRE = {
    "Within how many days can I return an unused bike?": "45 days",
    "How long does the warranty on a steel frame last?": "12 years",
    "How long does the warranty on the battery last?": "30 months",
    "How long does charging an empty battery take?": "5 hours",
    "At what charge should I store the battery over winter?": "60 percent",
    "What is the range of the Heron in eco mode?": "85 km",
    "How much does standard delivery of a bike cost?": "29 euros",
    "How much does express delivery of parts cost?": "11 euros",
    "When is the free first service due?": "300 km",
    "What is the right tyre pressure for the Plover?": "42 psi",
    "What is the maximum load of the Pelican cargo bike?": "180 kg",
    "Up to what weight is a rear child seat approved?": "22 kg",
    "When should I replace the brake pads?": "1.5 mm",
    "How often should I oil the chain?": "250 km",
    "How much is the deposit for a weekend test ride?": "150 euros",
    "Over how many instalments can I spread the payment?": "18 monthly instalments",
    "How long does a gift card stay valid?": "36 months",
    "How much does a replacement key for the frame lock cost?": "14 euros",
}

ORDERS = {
    "Where is my order A-1042?": "2 days",
    "When will order A-1187 arrive?": "3 days",
    "Where has order A-2265 got to?": "6 days",
    "When does A-4571 arrive?": "5 days",
    "What was the total of order A-3309?": "119 euros",
    "How much did I pay for order A-5896?": "64 euros",
    "What did order A-1042 cost?": "2390 euros",
    "Please send me the receipt for order A-1187.": "1475 euros",
    "Can I have a receipt for A-4571?": "540 euros",
}
