from types import SimpleNamespace
X = SimpleNamespace(
    chroma_w=1.0, mean_w=0.6, gain=[1.0,1.2,1.5,2,2.5], mean_fix=[.6,.6,.7,.8,.9], flow_oct=1, min_flow=4,
    relief=0.1, snap=3.0, floor=0.2, slack=0.05, colour_cost=0.15,
    tone_match=0.4, max_sat=1.5, cast=0.5, luma_w=1.5, eps=0.002, sink=8, balance=0.6, luma_follow=0.5, lut_blur=0.5, keep=0.7, keep_slope=0.9,
    tol=[0,.035,.045,.055,.065], share=0.5, swirl=0.002, variety=3, noise=0.01, mix=0.15, bonus=0.01,
    glaze=[0,.2,.4,.5,.5,.5], busy=0.5, sharp=1, usage=0.0,
)
X.need=1.5; X.need0=0.2
X.near=1.0; X.most_finer=6; X.cell=6; X.st_blur=2; X.band=1.0; X.grain_in=0.15; X.st_a=0.7; X.st_k=2.5; X.st_b=0.5; X.grain_amp=0.25; X.grain0=0.003
