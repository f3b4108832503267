"""Very large pictures, each as one whole process."""

from benchmarks.bench import Bench, Rows, duration, gigabytes
from gpustyle.images.picture import open_picture


def one_print(bench: Bench) -> Rows:
    seconds, peak = bench.command("stylize", bench.resized(bench.photo, 100), bench.painting, "-o", "out.jpg")
    yield {"Job": "100 MP JPEG to JPEG", "Time": duration(seconds), "Peak": gigabytes(peak)}


def sizes(bench: Bench) -> Rows:
    def photo(megapixels: float) -> object:
        if megapixels < 1000:
            return bench.resized(bench.photo, megapixels)
        return bench.resized(bench.photo, megapixels, ".tif", tile=True, bigtiff=True)

    scan = bench.painting
    jobs = [
        ("10 MP JPEG to JPEG", ["stylize", photo(10), scan], "out.jpg", "2GB"),
        ("100 MP JPEG to JPEG", ["stylize", photo(100), scan], "out.jpg", "2GB"),
        ("200 MP JPEG to JPEG", ["stylize", photo(200), scan], "out.jpg", None),
        ("1 GP tiled BigTIFF to TIFF", ["stylize", photo(1000), scan], "out.tif", "4GB"),
        ("12 MP with a 100 MP scan", ["stylize", photo(12), bench.resized(scan, 100)], "out.jpg", None),
        (
            "`--size 10800` with a 13 MP scan",
            ["stylize", photo(12), bench.resized(scan, 13), "--size=10800"],
            "out.jpg",
            None,
        ),
        ("paper, 10 MP", ["stylize", photo(10), scan, "--preset=paper"], "out.jpg", "2GB"),
        ("paper, 100 MP", ["stylize", photo(100), scan, "--preset=paper"], "out.jpg", "2GB"),
        ("16384² texture", ["synthesize", bench.sample, "-x", 16384, "-y", 16384], "out.tif", "4GB"),
    ]
    for name, arguments, output, memory in jobs:
        seconds, peak = bench.command(*arguments, "-o", output, *[f"--memory={memory}"] * bool(memory), once=True)
        made = open_picture(bench.scratch / output, "output")
        rate = duration(seconds / (made.height * made.width / 1e6))
        yield {
            "Job": name,
            "`--memory`": memory or "",
            "Time": duration(seconds),
            "Per MP": rate,
            "Peak": gigabytes(peak),
        }
