//! Settles which store and which keys a command uses, from flags, the environment and `config.toml`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use agentaudit::bundle::Bundle;
use agentaudit::config::{self, Config};
use agentaudit::error::{Error, IoContext, Result};
use agentaudit::evidence::Evidence;
use agentaudit::format::note::{Signer, Verifier};
use agentaudit::key::{Keys, parse_verifiers};
use agentaudit::location::{Location, REQUESTS_AT_ONCE};
use agentaudit::redact::{Masking, Redactor};
use agentaudit::store::disk::RealDisk;
use agentaudit::store::writer::Writer;
use agentaudit::upkeep::Upkeep;
use clap::ValueHint;
use rayon::prelude::*;

const KEY_FILE_VARIABLE: &str = "AGENTAUDIT_SIGNING_KEY_FILE";

#[derive(clap::Args)]
#[command(next_help_heading = "Store and keys")]
pub struct GlobalArgs {
    /// The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX
    ///
    /// The default is $AGENTAUDIT_STORE, else `store` in config.toml, else
    /// $XDG_DATA_HOME/agentaudit.
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    store: Vec<PathBuf>,

    /// Trust this public key, or those in this file (repeatable)
    ///
    /// The default is $AGENTAUDIT_KEY, else `trusted_keys` in config.toml, else your own key.
    #[arg(long, global = true, value_name = "KEY|FILE", value_hint = ValueHint::FilePath)]
    key: Vec<String>,

    /// Read this config.toml
    ///
    /// The default is the one in $XDG_CONFIG_HOME/agentaudit, else the one in /etc/agentaudit.
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
}

pub struct Settings {
    pub config: Config,
    args: GlobalArgs,
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

impl Settings {
    pub fn load(args: GlobalArgs) -> Result<Self> {
        Ok(Self { config: Config::load(args.config.as_deref())?, args })
    }

    /// A command for the user to run next, with the flags that make it read the same store.
    pub fn suggest(&self, command: &str) -> String {
        let GlobalArgs { store, key, config } = &self.args;
        let flag = |name, value: &str| format!(" --{name} {}", super::text::shell_word(value));
        let stores = store.iter().map(|path| flag("store", &path.to_string_lossy()));
        let config = config.iter().map(|path| flag("config", &path.to_string_lossy()));
        let flags: String =
            stores.chain(key.iter().map(|key| flag("key", key))).chain(config).collect();
        format!("agentaudit {command}{flags}")
    }

    /// A command's words, with what makes it write to this store under this key wherever it is run.
    pub fn pinned(&self, mut words: Vec<String>) -> Result<Vec<String>> {
        let named = |name: &str, path: &Path| -> Result<String> {
            Ok(format!("{name}={}", std::path::absolute(path).cannot("find", path)?.display()))
        };
        let store = self.one_store()?;
        if !self.args.store.is_empty() || variable("AGENTAUDIT_STORE").is_some() {
            words.push(named("--store", &store)?);
        }
        words.extend(self.args.config.as_ref().map(|path| named("--config", path)).transpose()?);
        for key in &self.args.key {
            let as_given = parse_verifiers(key).map(|_| Ok(format!("--key={key}")));
            words.push(as_given.unwrap_or_else(|| named("--key", key.as_ref()))?);
        }
        if let Some(path) = variable(KEY_FILE_VARIABLE) {
            words.splice(..0, ["env".into(), named(KEY_FILE_VARIABLE, path.as_ref())?]);
        }
        Ok(words)
    }

    pub fn store_paths(&self) -> Result<Vec<PathBuf>> {
        if !self.args.store.is_empty() {
            return Ok(self.args.store.clone());
        }
        let path = variable("AGENTAUDIT_STORE")
            .map(PathBuf::from)
            .or(self.config.store.clone())
            .or_else(config::data_folder);
        Ok(vec![path.ok_or_else(|| {
            Error::new("there is no home folder for the store").hint("give --store DIR")
        })?])
    }

    /// The store of a command that writes.
    pub fn one_store(&self) -> Result<PathBuf> {
        let [path] = self
            .store_paths()?
            .try_into()
            .map_err(|_| Error::new("this command works on one store").hint("give --store once"))?;
        match Location::parse(&path)? {
            Location::Folder(_) if path.is_file() => {
                Err(Error::new(format!("{} is a file, not a store", path.display()))
                    .hint("a bundle can only be read; name a folder with --store"))
            }
            Location::Folder(_) => Ok(path),
            other => Err(Error::new(format!("{other} can be read, but not written to")).hint(
                "run this on the store's own folder; `rotate` and `erase` reach its archive",
            )),
        }
    }

    /// The stores that a reading command reads, ready to be asked.
    pub fn evidence(&self) -> Result<Evidence> {
        let (bundles, paths): (Vec<_>, Vec<_>) =
            self.store_paths()?.into_iter().partition(|path| path.is_file());
        let given: Vec<_> = paths.iter().map(Location::parse).collect::<Result<_>>()?;
        if given.iter().any(|location| matches!(location, Location::Bucket(_))) {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            _ = rayon::ThreadPoolBuilder::new()
                .num_threads(cores.max(REQUESTS_AT_ONCE))
                .build_global();
        }
        let stores = given.iter().map(Location::stores).collect::<Result<Vec<_>>>()?.concat();
        let trust = self.trust(&stores)?;
        let mut stores: Vec<_> =
            stores.par_iter().map(|store| store.open(trust.clone())).collect::<Result<_>>()?;
        for path in &bundles {
            stores.extend(Bundle::open(path, trust.clone())?.into_stores()?);
        }
        Evidence::new(stores)
    }

    /// The key that signs a bundle's manifest: this user's, or else one that is used only once.
    pub fn exporter(&self) -> Result<Signer> {
        let own = self.own_keys()?.map(|keys| keys.signer);
        Ok(own.unwrap_or_else(|| Signer::new("exporter", &rand::random())))
    }

    /// The keys to trust when reading these stores.
    pub fn trust(&self, stores: &[Location]) -> Result<Arc<[Verifier]>> {
        let in_environment =
            variable("AGENTAUDIT_KEY").map(|value| value.to_string_lossy().into_owned());
        let (named, folder) = match (&self.args.key[..], &in_environment) {
            ([], None) => (&self.config.trusted_keys[..], &*self.config.folder),
            ([], Some(key)) => (std::slice::from_ref(key), Path::new("")),
            (keys, _) => (keys, Path::new("")),
        };
        if named.is_empty() {
            return Ok(self
                .own_keys()?
                .iter()
                .map(|keys| keys.signer.verifier().clone())
                .collect());
        }
        Ok(named
            .iter()
            .map(|key| verifiers(key, folder, stores))
            .collect::<Result<Vec<_>>>()?
            .concat()
            .into())
    }

    /// This user's keys, made on first use unless the environment names a file.
    pub fn keys(&self) -> Result<Keys> {
        let mount_one = format!(
            "make one with `agentaudit key --generate FILE`, and name it in ${KEY_FILE_VARIABLE}"
        );
        let path = self
            .key_file()
            .ok_or_else(|| Error::new("there is no home folder for a key").hint(&mount_one))?;
        if let Some(keys) = Keys::read(&path)? {
            return Ok(keys);
        }
        if variable(KEY_FILE_VARIABLE).is_none() {
            Keys::create(&path).map_err(|error| error.hint(&mount_one))?;
        }
        Keys::read(&path)?.ok_or_else(|| {
            Error::new(format!("there is no key file at {}", path.display())).hint(mount_one)
        })
    }

    /// This user's keys if there are any to read. Reading a store needs none.
    pub fn keys_if_readable(&self) -> Option<Keys> {
        Keys::read(&self.key_file()?).ok()?
    }

    /// The store opened for writing, and made if it does not exist.
    pub fn writer(&self, mask_personal_data: bool) -> Result<(Writer, Redactor)> {
        let store = self.one_store()?;
        // A store among the others would hide them from every reader of that folder.
        if Location::parse(&store)?.stores().is_ok_and(|found| found[0].path() != store) {
            return Err(Error::new(format!("{} is a folder of stores", store.display()))
                .hint("name one store with --store"));
        }
        let Keys { signer, fingerprint } = self.keys()?;
        let writer =
            Writer::open(&store, Arc::new(RealDisk), signer, config::state_folder().as_deref())?;
        let personal_data = mask_personal_data || self.config.record.mask_personal_data;
        Ok((writer, Redactor::new(fingerprint, Masking { personal_data })))
    }

    /// The store, which must exist, opened to be sealed, rotated or erased from.
    pub fn upkeep(&self) -> Result<(Upkeep, Redactor)> {
        let store = Location::parse(self.one_store()?)?.stores()?;
        let (writer, redactor) = self.writer(false)?;
        Ok((Upkeep::new(writer, &self.trust(&store)?)?, redactor))
    }

    fn own_keys(&self) -> Result<Option<Keys>> {
        Ok(self.key_file().map(|path| Keys::read(&path)).transpose()?.flatten())
    }

    fn key_file(&self) -> Option<PathBuf> {
        variable(KEY_FILE_VARIABLE)
            .map(PathBuf::from)
            .or_else(|| Some(config::config_folder()?.join("signing.key")))
    }
}

fn verifiers(key: &str, folder: &Path, stores: &[Location]) -> Result<Vec<Verifier>> {
    let hint = "`agentaudit key` prints the public key, for the user who records";
    if let Some(keys) = parse_verifiers(key) {
        return Ok(keys);
    }
    let path = folder.join(key);
    let Some(text) = fs::read_to_string(&path).unless_absent("read the key in", &path)? else {
        let shown = if key.starts_with("PRIVATE+") { "a secret key" } else { key };
        return Err(Error::new(format!("{shown} is neither a public key nor a file")).hint(hint));
    };
    let real = path.canonicalize().unwrap_or_default();
    if stores
        .iter()
        .filter_map(|store| store.folder()?.canonicalize().ok())
        .any(|store| real.starts_with(store))
    {
        return Err(Error::new(format!(
            "{} is inside the store, so it proves nothing",
            path.display()
        ))
        .hint("whoever can alter the store can replace it; use a copy of the key from elsewhere"));
    }
    parse_verifiers(&text).ok_or_else(|| {
        Error::new(format!("{} does not hold public keys", path.display())).hint(hint)
    })
}
