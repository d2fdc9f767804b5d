"""Small word lists, written as `detection.text.tokenise` leaves them: lower case and without accents."""


def _listed(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


STOP_WORDS = _listed(
    # English
    "a about after again all also am an and any are as at be because been before being between both but by can could",
    "did do does doing during each for from had has have having he her here hers him his how i if in into is it its",
    "just ll many may me might more most much must my no nor not of off on once one only or other our ours out over re",
    "please same shall she should so some such tell than that the their theirs them then there these they this those",
    "through to too under until up upon us ve very was we were what when where whether which while who whom whose why",
    "will with within would you your yours hi hello hey thanks thank don doesn didn isn aren wasn",
    # German and Dutch
    "guten hallo danke",
    "aber als auch auf aus bei bitte das dass dem den der des die ein eine einem einen einer eines er es fur hat haben",
    "ich ihr im ist mein meine mit nach nicht oder sich sie sind uber um und viel viele vom von wann warum welche",
    "welchem welchen welcher welches wem wen wer werden wie wird wir wo wurde wurden zu zum zur een het hoe niet van",
    "voor waar wat zijn",
    # French, Spanish, Portuguese and Italian
    "au aux avec ce ces cette combien comment dans de du elle en est et il je la le les ne ou par pas pour quand que",
    "quel quelle quelles quels qui sont sur un une vous al como con cual cuales cuando cuanta cuantas cuanto cuantos",
    "del donde el ella era esta este fue fueron las lo los mi para pero por quien se su sus una da das dos em foi na",
    "nao onde os qual quando quem um uma che chi della di gli non per quale sono",
    # Russian, Turkish, Arabic and Hindi
    "был была были было где для до его ее же за из или их как какая какие каким какое какои когда кто ли на не но он",
    "она они от по при сколько так то чем что это bir bu hangi icin ile kac kim mu nedir ve",
    "في من ما ماذا متى على الى عن هو هي هل كم كان التي الذي",
    "का की के को में से है हैं था थी थे और पर ने क्या कौन कब किस कितने",
    # Chinese and Japanese question words, as pairs
    "什么 多少 如何 怎么 怎样 告诉 请问 请告 一个 です ます すか ました どこ いつ",
)
GERMAN = _listed("der das dem und ist ich eine einen nicht wie wurde welche welcher wer wann von")
CJK_PARTICLES = frozenset("的了是吗呢哪谁么我你のはをがか")
NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate(
        "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "  # noqa: SIM905
        "eighteen nineteen twenty".split(),
        start=2,
    )
}
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
NEGATIONS = _listed(
    "not no never cannot neither nor without isn aren wasn weren don doesn didn couldn shouldn hasn haven",
    "nicht kein keine keinen nie niemals pas jamais nunca nao non niet не нет нельзя никогда degil नहीं لا ليس",
)
CJK_NEGATIONS = "不没未无非"
CURRENCIES = _listed(
    "aed ars aud bgn brl cad chf clp cny czk dkk egp eur gbp hkd huf idr ils inr isk jpy krw mxn myr ngn nok nzd php",
    "pln ron rub sar sek sgd thb try twd uah usd vnd zar",
)
