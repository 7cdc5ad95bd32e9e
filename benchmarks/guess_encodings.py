"""How often the encoding of a simulated table is guessed so that all its text is right.

python benchmarks/guess_encodings.py. Each table is ASCII but for one to five names. charset-normalizer and
chardetng-py are compared if they are installed.
"""

import random
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from common import print_table

from smallcrowd import InputError
from smallcrowd.io.sources.encoding import _CANDIDATES, read_text

WESTERN = """José Müller François Bjørn Zoë Søren María Núñez André Günther Åsa João Inês Hélène café araña écureuil
Mäusebussard héron Grünfink pájaro don\u2019t 20°C £5 Niño Renée Jürgen Çelik Gonçalves mésange"""
NAMES = {
    "cp1252": WESTERN,
    "mac_roman": WESTERN,
    "cp1250": "Łukasz Michał Paweł Małgorzata żółw Dvořák Jiří Kovač Šimon Győző Wójcik jeleń sýkora čmelák Tomáš",
    "cp1251": "Иван Ольга Сергей Наталья шмель пчела лиса волк заяц Дмитрий кабан синица",
    "cp932": "田中 佐藤 鈴木 高橋 わからない キツネ タヌキ シカ イノシシ 山本 猫 犬",
    "gbk": "王伟 李娜 张敏 刘洋 蜜蜂 野猪 狐狸 不知道 陈静 猫 狗 麻雀",
    "utf-16": WESTERN,
    "utf-8": WESTERN,
    "utf-8-sig": WESTERN,
}
TABLES = 200


def table(names, chance):
    workers, labels = ["ann", "bo", "Chris", "dee"], ["fox", "badger", "red deer"]
    for name in (odd := chance.sample(names.split(), chance.choice([1, 2, 3, 5]))):
        chance.choice([workers, labels]).append(name)
    tasks = range(chance.choice([10, 40, 200, 2000]))
    rows = [(f"IMG_{task:04}.jpg", chance.choice(workers), chance.choice(labels)) for task in tasks]
    rows = [("image", "observer", "species"), *rows, ("IMG_9.jpg", odd[0], "fox")]
    return "".join(",".join(row) + "\r\n" for row in rows)


def guessers(path):
    def ours(data):
        path.write_bytes(data)
        return read_text(path)

    yield "smallcrowd (chardet)", ours
    with suppress(ImportError):
        from_bytes = import_module("charset_normalizer").from_bytes
        yield "charset-normalizer", lambda data: str(from_bytes(data, cp_isolation=["utf-8", *_CANDIDATES]).best())
    with suppress(ImportError):
        detect = import_module("chardetng_py").detect
        yield "chardetng", lambda data: data.decode(detect(data, allow_utf8=True))


def is_right(decode, text, encoding):
    try:
        return decode(text.encode(encoding)).removeprefix("\ufeff").splitlines() == text.splitlines()
    except (InputError, UnicodeError, LookupError):
        return False


if __name__ == "__main__":
    chance = random.Random(1)
    texts = {encoding: [table(names, chance) for _ in range(TABLES)] for encoding, names in NAMES.items()}
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [name, *(f"{sum(is_right(decode, text, each) for text in texts[each]) / TABLES:.0%}" for each in NAMES)]
            for name, decode in guessers(Path(folder, "labels.csv"))
        ]
    print_table(["Right", *NAMES], rows)
