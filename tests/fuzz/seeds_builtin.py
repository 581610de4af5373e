import shutil
from pathlib import Path

for sample in (Path(__file__).parents[1] / "fixtures").glob("annvil-*/*.annvil"):
    shutil.copyfile(sample, f"{sample.parent.name}-{sample.name}")
