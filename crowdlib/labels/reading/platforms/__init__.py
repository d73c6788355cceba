"""The formats that `read_labels` knows. The first that recognises a header reads the file."""

from crowdlib.labels.reading.platforms import (
    appen,
    argilla,
    doccano,
    label_studio,
    mturk,
    plain,
    prodigy,
    qualtrics,
    toloka,
    zooniverse,
)

PLATFORMS = (
    mturk.PLATFORM,
    toloka.PLATFORM,
    zooniverse.PLATFORM,
    appen.PLATFORM,
    label_studio.FULL,
    label_studio.FLAT,
    prodigy.PLATFORM,
    argilla.PLATFORM,
    qualtrics.PLATFORM,
    doccano.PLATFORM,
    plain.PLATFORM,
)
