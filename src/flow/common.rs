//! Words so usual in English, code and shells that two texts share them by chance.

use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64;

use super::words::Word;

const COMMON: &str = "\
about above after again against all already also always and another any anything are around back \
because been before being below best better between big both but came can cannot come could day \
days did does doing don done down during each either else end enough even ever every everything \
few find first following for found from further get gets give given going good got great had has \
have having hello help her here high him his how however into isn its just keep know large last \
least left less let like little long look looking low made make makes many may maybe medium might \
more most much must need needed needs never new next nice normal not note nothing now off okay old \
once one only onto other others our out over own part per please put rather really right said same \
say see seems set she short should show simple since small some something soon still such sure take \
tell than thank thanks that the their them then there these they thing things think this those \
though three through time today too top try two under until upon use used uses using very via want \
was way well went were what when where whether which while who whole whose why will with within \
without won work works would yes yet you your \
action active add api app append args array asc assert async auto await bar base bin body bool \
boolean break build call case cat catch change char check class close code com command complete \
completed config const content context continue copy count create current data date debug def \
default delete desc description dev dir directory disabled doc docs echo edit elif empty enabled \
enum error errors example exit export failed false file files filter foo format full func function \
general git grep head home html http https impl import index info init input insert install int item \
items json key level lib limit line lines list load local log main markdown match matches max \
message method min mod mode module mut name net nil node none npm null number object open option \
options order org output page patch path pending post print private progress project pub public \
purpose python query read ready remove replace request response result results return root run \
running save search sed select self send size sort source src start state static status stderr \
stdout step stop str string struct sudo summary system table tail task test tests text title tmp \
todo tool total true txt type undefined unknown update url user usr utf value values var version \
view void warning where write www";

static HASHES: LazyLock<foldhash::HashSet<u64>> =
    LazyLock::new(|| COMMON.split(' ').map(|word| xxh3_64(word.as_bytes())).collect());

/// Whether a word says something of where a text came from. Short words and small numbers do not.
pub fn is_telling(word: Word, text: &[u8]) -> bool {
    let bytes = &text[word.range()];
    let least = if bytes.iter().all(u8::is_ascii_digit) { 4 } else { 3 };
    bytes.len() >= least && !HASHES.contains(&word.hash)
}

pub fn telling(words: &[Word], text: &[u8]) -> usize {
    words.iter().filter(|word| is_telling(**word, text)).count()
}
