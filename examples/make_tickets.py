"""Write tickets.csv: a simulated export in which five people sort invented support tickets."""

from pathlib import Path

import numpy as np
import pandas as pd

OPENINGS = ["", "Hello. ", "Hi there. ", "Good morning. ", "Sorry to write again. "]
ITEMS = ["kettle", "desk lamp", "rucksack", "bike pump", "rain jacket", "radio", "tent", "blender"]
TEXTS = {
    "billing": [
        "I was charged twice for the {}.",
        "The invoice for my {} shows the wrong tax.",
        "My voucher was not taken off the price of the {}.",
        "Can I have a receipt for the {} in my company's name?",
    ],
    "delivery": [
        "My {} was due on Monday and has not come.",
        "The courier left the {} at the wrong house.",
        "Tracking for the {} has not changed in a week.",
        "Can you send the {} to my office instead?",
    ],
    "return": [
        "The {} is not what I expected, and I want to send it back.",
        "How do I swap the {} for another colour?",
        "I need a label to post the {} back to you.",
        "The {} was a gift, but I have one already. Will you take it back?",
    ],
    "fault": [
        "The {} broke on the second day.",
        "A part of the {} came loose as soon as I used it.",
        "There is a split along one side of the {}.",
        "The {} smells of burnt plastic. Is that normal?",
    ],
}
NEAR = {"billing": "return", "delivery": "billing", "return": "fault", "fault": "return"}
SKILLS = {"Amira": 0.95, "Ben": 0.9, "Chloe": 0.88, "Dev": 0.8, "Elin": 0.0}  # Elin guesses.

rng, topics, rows = np.random.default_rng(0), list(TEXTS), []
for ticket in range(1, 301):
    truth = rng.choice(topics, p=[0.25, 0.4, 0.2, 0.15])
    item, mixed = rng.choice(ITEMS), rng.random() < 0.15
    text = rng.choice(OPENINGS) + rng.choice(TEXTS[truth]).format(item)
    if mixed:  # A second request, which misleads everyone alike.
        text += " " + rng.choice(TEXTS[NEAR[truth]]).format(item)
    for worker in rng.choice(list(SKILLS), 3, replace=False):
        seen = NEAR[truth] if mixed and rng.random() < 0.35 else truth
        label = seen if rng.random() < SKILLS[worker] else rng.choice(topics)
        rows.append((f"T{ticket}", text, worker, label))
table = pd.DataFrame(rows, columns=["task", "text", "worker", "label"])
table.to_csv(Path(__file__).with_name("tickets.csv"), index=False, lineterminator="\n")
