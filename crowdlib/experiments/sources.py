"""Where each public set of crowd labels lies, who collected it, and its files' checksums."""

from typing import NamedTuple

REPOSITORY = "yuan-li/truth-inference-at-scale"
COMMIT = "621789b2d57324d3559dc973b2613d2296d73f55"


class Source(NamedTuple):
    """A set's folder in the repository, its credit, and the SHA-256 of its two files."""

    path: str
    credit: str
    label_sha256: str
    truth_sha256: str


SOURCES = {
    "bluebird": Source(
        "data/SpectralMethodsMeetEM/bluebird",
        "Welinder, Branson, Belongie, Perona, NIPS 2010",
        "e9362c5b1af0dbace899acf1dd8c597dbdf25350285776bea0cf5255bc7bdfa3",
        "6ee30f25a19156cbb2741a8990ccae3bc1d0b60f17c3d560936d442a630d83e8",
    ),
    "rte": Source(
        "data/SpectralMethodsMeetEM/rte",
        "Snow, O'Connor, Jurafsky, Ng, EMNLP 2008",
        "2ad788bb36cf9206c496ffdf5e4dec466a1de420bc0c403404e9d3367024ff66",
        "c30bcc6dcdfd703e6e435c24ac7e2da56d85e687be398c365d2b2656c8e7f3cb",
    ),
    "dog": Source(
        "data/SpectralMethodsMeetEM/dog",
        "Zhou, Platt, Basu, Mao, NIPS 2012",
        "c240c0efc442e4936b35f28424d66fb04e687c0f29b254af94c26e15a71aa820",
        "b299494a7aba3cf5abcd3b0e002f6e899f3e1f1d864a26703325db355555cb76",
    ),
    "web": Source(
        "data/SpectralMethodsMeetEM/web",
        "Zhou, Platt, Basu, Mao, NIPS 2012",
        "90b6e66284288079fab48593c61fb7949f964d007fce077b13d21d0b7ab43211",
        "1b215fe642b88107fc07c0f4b9169b70e178f3a65f76926ea1fbeb86fd688c4d",
    ),
    "trec": Source(
        "data/SpectralMethodsMeetEM/trec",
        "TREC relevance judgements; via Zhang, Chen, Zhou, Jordan, NIPS 2014",
        "8bfc1d6036ab5b9e489755db7ea89be80a1ec0fe523527cf7966cb52f662696b",
        "e66a5ae31d542fcf1dc929d568d2f9489245fe201e48ff322b7de1f19f9e5dd6",
    ),
    "weather": Source(
        "data/active-crowd-toolkit/CF",
        "Via the ActiveCrowdToolkit: Venanzi, Parson, Rogers, Jennings, HCOMP 2015",
        "b0f98ddc9afefffcaf9670f591a3441b1bfc3eab70f8e4c35746310962920f06",
        "8d8f1b773b310fa91e550658ef88baedc4c522ccd395a1ffa9c185327b88080f",
    ),
    "weather_amt": Source(
        "data/active-crowd-toolkit/CF_amt",
        "Venanzi, Teacy, Rogers, Jennings, University of Southampton, 2015",
        "6b016e49c6a166960f83ec246350ad2fbb34229348e85db84809477f49f15c5a",
        "b6fb9e58d0f026751ad33a57c3dea28389c2b957b77271bb127380f5f0935b8b",
    ),
    "music": Source(
        "data/active-crowd-toolkit/MS",
        "Rodrigues, Pereira, Ribeiro, PRL 2013",
        "4e59b88dbe48a0cd545a745c9718f3955729205d29da1bf883adc64bf7a3e378",
        "981c635d5cde03cd903bf319b030178420bc8aa3b6a3b7846abea4e974bc2294",
    ),
    "polarity_amt": Source(
        "data/active-crowd-toolkit/SP_amt",
        "Venanzi, Teacy, Rogers, Jennings, University of Southampton, 2015",
        "c3ca981b7b64bde4ca2fed9b19bd3123a59e4d9b62a6931b2b61e0d8c8174a56",
        "0ef0eb520fc75972f4a586e1b639983ec204ce4eda363d726ccef4bc4ef42fe0",
    ),
    "product": Source(
        "data/crowd_truth_inference/d_jn-product",
        "Wang, Kraska, Franklin, Feng, VLDB 2012 (CrowdER); via Zheng et al. VLDB 2017",
        "525098daa3d9aa4919160ecef7daaf65a42d2b92c01ffbb5b5ff17b63110b366",
        "cd86cc6574fa1693520085eb4b4919e6676afbdffbf53b708edadeeb0150d2f6",
    ),
    "adult": Source(
        "data/crowd_truth_inference/s5_AdultContent",
        "Ipeirotis, Get-Another-Label; via Zheng et al. VLDB 2017",
        "d72988724f7cdd628ce21fa1aaabecc4d03aef21bf59644d9e4033b774ac9a32",
        "1c52c5d528d16e031360d87ce384a80611bf23dedd5c7cfddf2c8ffc058772cb",
    ),
    "fact": Source(
        "data/crowdscale2013/fact_eval",
        "CrowdScale 2013 shared task",
        "c8be134ea9adb9fe5984657dcd1894dce89ba93a539a600a62654c801d6e6d3a",
        "5e0ea8af9d225cd4d03e175d279e5ab00958c6f74c3ebf85b068a271a83ad741",
    ),
}
