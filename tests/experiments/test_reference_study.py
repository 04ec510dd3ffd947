import sinospect

SMALL = (
    *("study.production.columns=128", "study.production.reference_views=256"),
    *("study.production.pores=[1,1]", "study.production.radius_px=[4,5]"),
    *("study.sweeps.views=[8]", "study.sweeps.photons=[]", "study.sweeps.variation_px=[]"),
    *("study.designs=1", "study.parts=2", "study.training_parts=6"),
)


def test_the_reference_beats_inspection_without_one_and_a_network_learns_the_residual(tmp_path):
    methods = "study.methods=[reference,difference,no_reference,unet]"
    steps = "study.choices.unet.steps=60"
    done = sinospect.run(*SMALL, methods, steps, experiment="reference", output_dir=tmp_path)
    assert done.metrics["correct_reference"] == 1 and done.metrics["correct_no_reference"] == 0
    recalls = {row["method"]: row["recall"] for row in done.metrics["rows"]}
    assert recalls["unet"] == recalls["difference"] == 1
    assert "Parts entirely right" in (tmp_path / "report.html").read_text()
