"""The formats that `read_labels` knows. The first that recognises a header reads the file."""

from crowdlib.labels.reading.platforms import appen, label_studio, mturk, plain, toloka, zooniverse

PLATFORMS = (
    mturk.PLATFORM,
    toloka.PLATFORM,
    zooniverse.PLATFORM,
    appen.PLATFORM,
    label_studio.FULL,
    label_studio.FLAT,
    plain.PLATFORM,
)
