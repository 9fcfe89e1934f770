"""Generated tables with text, many levels and dates, whose true effects are known."""

import numpy as np
import pandas as pd

SMALL_ENSEMBLE = ["model=ensemble", "model.members=4", "model.hidden=[16]", "trainer.epochs=15"]
SMALL_MLP = ["model=mlp", "model.hidden=[16]", "trainer.epochs=25"]
LANGUAGES = {
    "English": (" ", "superb", "awful", "the box came on a day and we used it at home with our old things"),
    "Chinese": ("", "很好", "太差", "我们 今天 收到 这个 东西 家里 朋友 使用 以后 觉得 包装 时间 商店 一起"),
    "Thai": ("", "ดีมาก", "แย่จัง", "วันนี้ เรา ได้รับ สินค้า ที่บ้าน เพื่อน ใช้งาน กล่อง ร้านค้า เวลา แล้ว"),
}


def reviews(n_rows, seed=0, language="English"):
    """One word of each text decides `y`."""
    random, (space, good, bad, filler) = np.random.default_rng(seed), LANGUAGES[language]
    liked = random.random(n_rows) < 0.5
    texts = [space.join(random.permutation([*random.choice(filler.split(), 8), good if one else bad])) for one in liked]
    return pd.DataFrame({"review": texts, "y": 4.0 * liked + random.normal(size=n_rows)})


def jobs(n_rows, seed=0):
    """Titles of a rank, a field and a trade. Only the rank counts."""
    random = np.random.default_rng(seed)
    rank = random.integers(3, size=n_rows)
    fields = random.choice(["water", "road", "park", "school", "library", "court", "transit", "fire"], n_rows)
    trades = random.choice(["clerk", "engineer", "analyst", "officer", "planner"], n_rows)
    titles = [
        " ".join(words) for words in zip(np.array(["Junior", "Senior", "Chief"])[rank], fields, trades, strict=True)
    ]
    return pd.DataFrame({"title": titles, "y": 10.0 * rank + random.normal(size=n_rows)})


def shops(n_rows, n_shops, seed=0):
    """Each shop and each day has an effect of variance 1, and the noise has variance 0.25."""
    truth, random = np.random.default_rng(99), np.random.default_rng(seed)
    by_shop, by_day = truth.normal(size=n_shops), truth.normal(size=200)
    shop, day = random.integers(n_shops, size=n_rows), random.integers(200, size=n_rows)
    return pd.DataFrame(
        {
            "shop": [f"S{number}" for number in shop],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "y": by_shop[shop] + by_day[day] + random.normal(0, 0.5, n_rows),
        }
    )
