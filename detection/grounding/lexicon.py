"""Word lists. They are general vocabulary, and name no domain's entities or fields."""

from detection.text.lexicon import listed
from detection.text.words import NOT, stem


def stemmed(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split())) - {""}


# What an answer says about the question, its sources and itself, and the verbs and adjectives that any paraphrase
# brings along. None of them states a fact by itself.
FRAMING = stemmed("""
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
occur offer often ok okay opinion option order overall overview paragraph particular particularly passage
people person place please point popular positive possible potential praise present previous primarily process
provide query question range rate receive recent recommend refer reference regard relate relevant remain report
require respectively respond response result reveal review roughly say second section see seem select selection
serve show significant similar similarly simply situated situation sometimes sorry source specific specifically
specify start state statement step still structured subsequently suggest summarize summary sure take tell term
text thank thing think third time topic total try type typically ultimately unable understand unfortunately use
usually variety various vary want way welcome wide word work yes antwort lautet laut quelle respuesta segun
chat conversation dear figure message remainder reply talk user
reponse selon resposta risposta antwoord ответ согласно 答案 根据 回答 案是
""") | {NOT}

# Abstract and evaluative words. A new one is more often a paraphrase than a new fact.
GENERAL = stemmed("""
part ability absence accept access accommodate accomplish accuse action activity adequate advantage advise advocate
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

SIGNS = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "₹": "rupee", "%": "percent", "°": "degree"}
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
