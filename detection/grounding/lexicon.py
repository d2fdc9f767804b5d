"""Word lists. They are general vocabulary, and name no domain's entities or fields."""


def listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATORS = listed(
    "not no never cannot without neither nor none nothing nobody не нет nicht kein keine nunca jamais pas nao"
)

ENGLISH = listed("""
a about above across after again against all along also although am among an and another any are around as at be
because been before being below between both but by ca can could d despite did do does doing done down due
during each either else etc even ever every few for from further had has have having he her here hers herself
him himself his how however i if in including into is it its itself just least less like ll m many may me might
more most much must my myself now of off on once one ones only onto or other others otherwise our ours out over
own per quite rather re regarding s same several shall she should since so some such t than that the their
theirs them themselves then there therefore these they this those though through throughout thus to too toward
towards under unless until up upon us ve very via was we well were what when where whereas whether which while
who whom whose why will with within wo would yet you your yours yourself
""")

# The commonest function words of other languages, without accents.
FUNCTION_WORDS = {
    "Spanish": listed("""
al como con de del el en es esta fue la las los para pero por que se si su sus un una y
este estan gracias hola mas muy puede podemos sera tiene tu usted ya
"""),
    "Portuguese": listed("ao com como da das de dos e em foi na o os para por que se sim um uma"),
    "French": listed("""
au aux avec cette dans de des du en est et il l la le les oui pour que qui sont sur un une
avez bonjour ce ete merci nous peut sera votre vous
"""),
    "Italian": listed("che con da dei del della di e gli il la le nel si sono un una"),
    "German": listed("""
auf das dem den der des die ein eine einem einen einer fur im ist ja mit nein sind und von wurde zu zum
auch bei ich ihnen ihr ihre ihrem ihren ihrer nach sich sie uns wir wird
aber als aus bis bitte danke dass diese guten haben hallo kann konnen leider noch nur oder sehr um vom werden zur
"""),
    "Dutch": listed("dat de een en het ja op van voor werd zijn"),
    "Russian": listed("в во да для до и из к как на о он она они от по с что это был была"),
    "Chinese": listed("是 否 是的 不是 对 对的 的 はい いい いえ"),
}
FOREIGN = frozenset().union(*FUNCTION_WORDS.values())

# What an answer says about the question, its sources and itself, and the verbs and adjectives that any paraphrase
# brings along. None of them states a fact by itself.
FRAMING = listed("""
able according account accurate achieve acknowledge actually add addition additional additionally address affect
aim allow alternatively amount answer apologize appear apply appreciate approach approximately area argue
article ask aspect assist associated attempt available base basic become begin believe best better brief briefly
bring call case cause certain certainly cite claim clear come comment common complain complete concern conclude
conclusion consider consist contain content context continue correct course create criticize current currently
data definitely depend describe description detail determine difference different directly discuss document
effect emphasize enjoy ensure especially establish example excerpt exactly experience explain explicitly express
face fact factor feature feedback feel final finally find first focus follow furthermore general generally get
give glad go good great happy hello help helpful hence hi high highlight hope identify impact important include
indicate individual info information initially instance instead involve issue item keep key kind know known last
lastly lead let likely list located look made main mainly make mean meanwhile mention method mixed moreover
multiple name nearly necessary need negative nevertheless next nonetheless notable notably note number objective
occur offer often ok okay opinion option order overall overview paragraph part particular particularly passage
people person place please point popular positive possible potential praise present previous primarily process
provide query question range rate receive recent recommend refer reference regard relate relevant remain report
require respectively respond response result reveal review roughly say second section see seem select selection
serve show significant similar similarly simply situated situation sometimes sorry source specific specifically
specify start state statement step still structured subsequently suggest summarize summary sure take tell term
text thank thing think third time topic total try type typically ultimately unable understand unfortunately use
usually variety various vary want way welcome wide word work yes antwort lautet laut quelle respuesta segun
chat conversation dear figure message remainder reply talk user
reponse selon resposta risposta antwoord ответ согласно 答案 根据 回答 案是
""")

# Abstract and evaluative words. A new one is more often a paraphrase than a new fact.
GENERAL = listed("""
ability absence accept access accommodate accomplish accuse action activity adequate advantage advise advocate
affordable agree aid alike allege alone already amazing ample announce anticipate anyone appeal appropriate
arrange arrive assert assess assure attend attention attitude attract audience authentic author average avoid
aware away awful bad balance beautiful behavior behind beloved benefit beyond big bit boast broad capable
careful caution celebrate challenge chance change characterize charming choice choose circumstance classic
client collect combine comfortable commend commit compare compliment comprehensive condition conduct confirm
confuse connect consequence consistent constant contact contrast contribute controversy convenient convey
crucial customer decent decide declare decline dedicate delicious delight demonstrate deny design desire
destination develop difficult disagree disappoint discover display dissatisfied distinct diverse draw drawback
easy effective efficient effort element emerge encounter encourage engage enhance enjoyable enough enthusiast
entire environment essential evaluate event eventually everyone everything evidence examine excellent
exceptional excite exist expand expect expert explore extensive extreme facility fail false fair fall familiar
famous fantastic far favor favorite fine flexible form frequent fresh friendly frustrate full gain gather
generous goal guest guide hand handle happen hard hold huge idea ideal illustrate imply impress improve
inadequate incident inconsistent inconvenient incorrect incredible influence inform insight insist intend
interest introduce invite join lack large later leave level limit link little local location long love lover low
maintain major majority manage manner mark matter measure meet member minor miss mistake moment nature new nice
notice numerous observe obtain occasion ongoing operate opportunity organization original outcome outline
outstanding participate past patron perceive perfect perform period perspective plan play pleasant pleased
plenty poor pose practice prefer prepare primary problem proceed progress prominent promise promote prompt
proper propose prove purpose pursue put quality quick raise rave reach ready real realize reason recall
recognize recount reflect refuse reliable rely remark remind renowned represent reputation request resemble
resolve retain return rich right role satisfy seek sense separate serious service set severe share short sign
small solid solution someone something special specialize spot stand standard standout status strategy strength
stress strong struggle style subject subpar substantial succeed success suffer sufficient suit suitable support
surprise surround tasty tend terrible top tough traditional true turn typical uncertain unclear undergo
unexpected unhappy unhelpful unique unknown unlikely unpleasant urge useful utilize valuable value versatile
view visit visitor vital warn whole willing wish wonderful worry worth wrong
""")

IRREGULAR = dict(
    pair.split(":")
    for pair in listed("""
    ate:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring built:build
    came:come caught:catch children:child chose:choose chosen:choose dead:die death:die died:die dies:die
    drove:drive dying:die fallen:fall feet:foot fell:fall felt:feel fled:flee flew:fly fought:fight found:find
    drawn:draw drew:draw gotten:get
    gave:give given:give goes:go going:go gone:go got:get grew:grow grown:grow held:hold kept:keep knew:know
    led:lead left:leave lives:life lost:lose made:make meant:mean men:man met:meet paid:pay ran:run rose:rise
    said:say sang:sing saw:see seen:see sent:send shot:shoot shown:show sold:sell sought:seek spent:spend
    spoke:speak stole:steal stolen:steal stood:stand sung:sing taken:take taught:teach teeth:tooth thought:think
    told:tell took:take used:use uses:use using:use went:go women:woman won:win written:write wrote:write
    """)
)

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth"
CARDINALS = {
    **{word: value for value, word in enumerate(f"{_ONES} seventeen eighteen nineteen".split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}
ORDINALS = {
    word: value
    for value, word in enumerate(
        f"{_ORDINALS} fifteenth sixteenth seventeenth eighteenth nineteenth twentieth".split(), 1
    )
}
FOREIGN_CARDINALS = {
    word: value
    for words in (
        "zwei drei vier funf sechs sieben acht neun zehn elf zwolf dreizehn vierzehn",
        "deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze",
        "dos tres cuatro cinco seis siete ocho nueve diez",
    )
    for value, word in enumerate(words.split(), 2)
}
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "k": 10**3,
    "lakh": 10**5,
    "crore": 10**7,
    "trillion": 10**12,
    **dict.fromkeys(("million", "millions", "millionen", "millones", "mio", "млн", "mn", "m"), 10**6),
    **dict.fromkeys(("billion", "milliards", "milliarden", "mrd", "млрд", "bn", "b"), 10**9),
    "百": 100,
    "千": 10**3,
    "万": 10**4,
    "萬": 10**4,
    "만": 10**4,
    "亿": 10**8,
    "億": 10**8,
    "억": 10**8,
}
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_FOREIGN_MONTHS = (
    "januar februar marz april mai juni juli august september oktober november dezember",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
)
CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "₹": "rupee"}
SIGNS = {**CURRENCIES, "%": "percent", "°": "degree", "°C": "celsius", "°F": "fahrenheit"}
SHORT_FORMS = {
    **{
        word: name
        for words in _FOREIGN_MONTHS
        for word, name in zip(words.split(), MONTHS, strict=True)
        if word != "mars"
    },
    **{name[:3]: name for name in (*MONTHS, *DAYS) if name[:3] != "may"},
    "sept": "september",
    "tues": "tuesday",
    "thurs": "thursday",
    "st": "street",
    "ave": "avenue",
    "rd": "road",
    "ste": "suite",
    "blvd": "boulevard",
    "dr": "doctor",
    "sen": "senator",
    "gov": "governor",
    "rep": "representative",
    "km": "kilometer",
    "kg": "kilogram",
    "lb": "pound",
    "lbs": "pound",
    "ft": "foot",
    "oz": "ounce",
    "hr": "hour",
    "hrs": "hour",
    "min": "minute",
    "mins": "minute",
    "tsp": "teaspoon",
    "tbsp": "tablespoon",
    "usd": "dollar",
    "eur": "euro",
    "gbp": "pound",
    "jpy": "yen",
    "inr": "rupee",
    "lt": "lieutenant",
    "sgt": "sergeant",
    "prof": "professor",
    "mt": "mount",
}
# Postal codes of the American states whose names are one word. The others' codes are their initials.
STATES = dict(
    pair.split(":")
    for pair in listed("""
    AL:Alabama AK:Alaska AZ:Arizona AR:Arkansas CA:California CO:Colorado CT:Connecticut DE:Delaware FL:Florida
    GA:Georgia HI:Hawaii ID:Idaho IL:Illinois IN:Indiana IA:Iowa KS:Kansas KY:Kentucky LA:Louisiana ME:Maine
    MD:Maryland MA:Massachusetts MI:Michigan MN:Minnesota MS:Mississippi MO:Missouri MT:Montana NE:Nebraska
    NV:Nevada OH:Ohio OK:Oklahoma OR:Oregon PA:Pennsylvania TN:Tennessee TX:Texas UT:Utah VT:Vermont VA:Virginia
    WA:Washington WI:Wisconsin WY:Wyoming
    """)
)
