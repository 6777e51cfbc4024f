"""Plot how many people have been hurt, with the warning and without it."""

import matplotlib.pyplot as plt
import pandas as pd

results = pd.read_csv("runs/sweep/results.csv")
hurt = results.pivot_table("people_hurt", index="day", columns="parameters.warning")
hurt.columns = ["No warning", "Warning"]
print(hurt.round())

hurt.plot(marker="o", xticks=hurt.index, xlabel="Day", ylabel="People hurt so far", figsize=(6, 3.2))
plt.savefig("hurt.png", dpi=150, bbox_inches="tight")
plt.close()
