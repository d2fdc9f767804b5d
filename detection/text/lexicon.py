"""Small word lists, written as `tokenise` leaves them: lower case and without accents."""


def listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATORS = listed("""
not no never cannot without neither nor none nothing nobody nicht kein keine keinen nie nunca jamais pas nao niet
не нет нельзя никогда degil नहीं لا ليس
""")

RANKS = listed("rank ranks ranked ranking position place standing")  # The highest has the smallest number.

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
please hi hello hey nd th
""")

# The commonest function words of other languages, by ISO code.
FUNCTION_WORDS = {
    "es": listed("""
al como con cual cuando cuanta cuantas cuanto cuantos de del donde el ella en es esta estan este fue gracias hola la
las lo los mas mi muy para pero podemos por puede que quien se sera si su sus tiene tu un una usted y ya
"""),
    "pt": listed("ao com como da das de dos e em foi na o onde os para por qual quando que quem se sim um uma"),
    "fr": listed("""
au aux avec avez bonjour ce ces cette combien dans de des du elle en est et ete il je l la le les merci ne nous ou oui
par peut pour quand que quel quelle qui sera sont sur un une votre vous
"""),
    "it": listed("che chi con da dei del della di e gli il la le nel quale si sono un una"),
    "de": listed("""
aber als auch auf aus bei bis bitte danke das dass dem den der des die diese ein eine einem einen einer eines er fur
guten haben hallo ich ihnen ihr ihre ihrem ihren ihrer im ist ja kann konnen leider mein meine mit nach nein noch nur
oder sehr sich sie sind uber um und uns viel viele vom von wann warum welche welcher welches wer werden wie wir wird
wurde zu zum zur
"""),
    "nl": listed("dat de een en het hoe ja op van voor waar wat werd zijn"),
    "ru": listed("""
был была были было в во где да для до его ее же за и из или их к как какая какие какое какои когда кто ли на но о он
она они от по при с сколько так то чем что это
"""),
    "tr": listed("bir bu hangi icin ile kac mu nedir"),
    "ar": listed("في من ما ماذا متى على الى عن هو هي هل كم كان التي الذي"),
    "hi": listed("का की के को में से है हैं था थी थे और पर ने क्या कौन कब किस कितने"),
    "zh": listed("否 对 什么 多少 如何 怎么 怎样 告诉 请问 请告 一个"),
    "ja": listed("いい いえ です ます すか どこ いつ"),
}
STOP_WORDS = ENGLISH.union(*FUNCTION_WORDS.values()) - {"van", "sim", "pour"}  # English has these too.
CJK_PARTICLES = frozenset("的了是吗呢哪谁么我你のはをがか")

# The forms that a suffix stripper cannot join.
BASE_FORMS = dict(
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
    told:tell took:take used:use uses:use using:use went:go women:woman won:win written:write wrote:write risen:rise
    st:street ave:avenue rd:road ste:suite blvd:boulevard dr:doctor sen:senator gov:governor mt:mount lt:lieutenant
    km:kilometer kg:kilogram lb:pound lbs:pound ft:foot oz:ounce hr:hour hrs:hour min:minute mins:minute
    tsp:teaspoon tbsp:tablespoon usd:dollar eur:euro gbp:pound jpy:yen inr:rupee
    """)
)
