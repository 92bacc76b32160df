"""Tagging by names alone, with the names in other languages.

    python benchmarks/languages.py DATA/coco

The names are LaSO's 16 unseen COCO classes. A language model wrote the translations.
"""

import sys
from pathlib import Path

import numpy as np
from sets import ImageSet
from sklearn.metrics import average_precision_score, f1_score

from fewtag import Tagger
from fewtag.cli.console import print_table

NAMES = {
    "English": "bicycle,boat,stop sign,bird,backpack,frisbee,snowboard,surfboard,cup,fork,spoon,"
    "broccoli,chair,keyboard,microwave,vase",
    "German": "Fahrrad,Boot,Stoppschild,Vogel,Rucksack,Frisbee,Snowboard,Surfbrett,Tasse,Gabel,"
    "Löffel,Brokkoli,Stuhl,Tastatur,Mikrowelle,Vase",
    "French": "vélo,bateau,panneau stop,oiseau,sac à dos,frisbee,snowboard,planche de surf,tasse,"
    "fourchette,cuillère,brocoli,chaise,clavier,four à micro-ondes,vase",
    "Spanish": "bicicleta,barco,señal de stop,pájaro,mochila,frisbee,tabla de snowboard,"
    "tabla de surf,taza,tenedor,cuchara,brócoli,silla,teclado,microondas,jarrón",
    "Russian": "велосипед,лодка,знак стоп,птица,рюкзак,фрисби,сноуборд,доска для сёрфинга,чашка,"
    "вилка,ложка,брокколи,стул,клавиатура,микроволновка,ваза",
    "Chinese": "自行车,船,停车标志,鸟,背包,飞盘,滑雪板,冲浪板,杯子,叉子,勺子,西兰花,椅子,键盘,"
    "微波炉,花瓶",
    "Japanese": "自転車,ボート,一時停止の標識,鳥,リュックサック,フリスビー,スノーボード,"
    "サーフボード,カップ,フォーク,スプーン,ブロッコリー,椅子,キーボード,電子レンジ,花瓶",
}


def main() -> None:
    coco, rows = ImageSet(Path(sys.argv[1]).resolve()), []
    for language, names in NAMES.items():
        tagger = Tagger.fit(images=coco.root / "query", labels=names)
        results = coco.tagged(tagger, "query")
        truth = coco.truth(results, NAMES["English"].split(","))
        scores = np.array([list(one.scores.values()) for one in results])
        tags = np.array([[label in one.labels for label in tagger.labels] for one in results])
        figures = average_precision_score(truth, scores), f1_score(truth, tags, average="macro")
        rows.append([language, *(f"{100 * figure:.1f}" for figure in figures)])
    print_table(["language", "mAP", "F1"], rows)


if __name__ == "__main__":
    main()
