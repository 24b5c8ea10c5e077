//! Takes out of a text whatever names the person or machine that made it.

use crate::pattern::Pattern;
use regex::{Captures, Regex};
use std::env;

/// Where Cargo unpacks a crate, up to the crate's own folder, and where it checks out a repository.
static CRATE_SOURCE: Pattern = Pattern::new(
    r#"[^\s'"`(\[=]*[/\\](?:registry[/\\]src[/\\][^/\\\s]+|git/checkouts/(?<repository>[^/\s]+)-[[:xdigit:]]{16}/[[:xdigit:]]+(?<slash>/)?)[/\\]?"#,
);

/// What may come right before an absolute path, as in `-I/home` or `file:///home`, unlike in `src/home`.
const PATH_START: &str = r"(?<start>^|[^[:word:]./~-]|//|-[A-Za-z])";
const ANY_HOME: &str = r"(?:/var)?/home/[[:word:].@-]+|/Users/[[:word:].@-]+|/root|[A-Za-z]:\\+Users\\+[[:word:].@-]+";

/// Account and machine names that identify nobody, and that messages use as ordinary words.
const IMPERSONAL_NAMES: &[&str] = &[
    "admin",
    "build",
    "builder",
    "debian",
    "default",
    "docker",
    "guest",
    "linux",
    "localhost",
    "main",
    "node",
    "nobody",
    "root",
    "runner",
    "test",
    "ubuntu",
    "user",
    "worker",
];
/// A shorter name is too likely to be an identifier, and is replaced only in a path or an address.
const MIN_DISTINCT_NAME: usize = 4;

/// Rewrites home folders as `~`, starts crate sources at the crate, leaves only the file name of a path in a
/// temporary folder, and replaces the user's and the host's names.
#[derive(Clone)]
pub struct Scrubber {
    home: Regex,
    temporary: Regex,
    names: Vec<(Regex, &'static str)>,
}

impl Scrubber {
    /// For the user and machine that this process runs as.
    pub fn from_environment() -> Self {
        let home = env::home_dir().unwrap_or_default();
        let home = home.to_string_lossy();
        let user = env::var("USER").or_else(|_| env::var("LOGNAME"));
        let user = user.unwrap_or_else(|_| home.strip_prefix("/home/").unwrap_or_default().to_owned());
        let system = rustix::system::uname();
        Self::new(&home, &user, &system.nodename().to_string_lossy(), &env::temp_dir().to_string_lossy())
    }

    /// Any of these may be empty.
    pub fn new(home: &str, user: &str, host: &str, temporary: &str) -> Self {
        let compile = |pattern: String| Regex::new(&pattern).expect("outside text is escaped");
        let folder = |own: &str, usual: &str| match own.trim_end_matches('/') {
            "" => format!("{PATH_START}(?:{usual})"),
            own => format!("{PATH_START}(?:{}|{usual})", regex::escape(own)),
        };
        let short_host = host.split('.').next().unwrap_or_default();
        let names = [(host, "HOST"), (short_host, "HOST"), (user, "USER")];
        let names = names.into_iter().filter(|(name, _)| !name.is_empty() && !IMPERSONAL_NAMES.contains(name));
        let names = names.map(|(name, mask)| {
            let word = format!(r"(?-u:\b){}(?-u:\b)", regex::escape(name));
            let pattern = if name.len() < MIN_DISTINCT_NAME { format!("{word}@|@{word}|/{word}/") } else { word };
            (compile(pattern), mask)
        });
        Self {
            home: compile(folder(home, ANY_HOME) + "(?<end>$|[^[:word:].-])"),
            temporary: compile(folder(temporary, "/tmp|/var/tmp|/dev/shm") + r#"/(?:[^/\s'"`:]+/)*"#),
            names: names.collect(),
        }
    }

    /// Scrubs paths only.
    pub fn paths(&self, text: &str) -> String {
        let text = self.home.replace_all(text, "${start}~${end}");
        let text = CRATE_SOURCE.replace_all(&text, "${repository}${slash}");
        self.temporary.replace_all(&text, "${start}").into_owned()
    }

    /// Scrubs paths and names.
    pub fn text(&self, text: &str) -> String {
        self.names.iter().fold(self.paths(text), |text, (name, mask)| {
            let masked = |found: &Captures| found[0].replace(found[0].trim_matches(['@', '/']), mask);
            name.replace_all(&text, masked).into_owned()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Scrubber;

    #[test]
    fn private_parts_go_and_the_rest_stays() {
        let scrubber = Scrubber::new("/data/my home", "account7", "box12.example.org", "/scratch/job 5/");
        for (text, scrubbed) in [
            ("at /data/my home/.cargo/registry/src/index-1f/spirt-0.2.0/src/cfg.rs:9", "at spirt-0.2.0/src/cfg.rs:9"),
            ("(/opt/cargo/git/checkouts/wgpu-0123456789abcdef/1a2b3c4/naga/src/lib.rs)", "(wgpu/naga/src/lib.rs)"),
            ("/data/my home/bin/llc -I/home/other/include", "~/bin/llc -I~/include"),
            (r"C:\Users\other\a.hlsl", r"~\a.hlsl"),
            ("'/scratch/job 5/.tmpAb1/in.spv' /tmp/x/y/out.spv:3", "'in.spv' out.spv:3"),
            ("account7@box12: built on box12.example.org", "USER@HOST: built on HOST"),
            ("src/tmp/a.c src/root/b.c /rooted account77", "src/tmp/a.c src/root/b.c /rooted account77"),
        ] {
            assert_eq!(scrubber.text(text), scrubbed);
        }
    }

    #[test]
    fn names_that_are_ordinary_words_do_not_damage_messages() {
        assert_eq!(Scrubber::new("/", "root", "", "").text("no root in /usr/lib"), "no root in /usr/lib");
        assert_eq!(Scrubber::new("", "max", "", "").text("max(a, b) in /srv/max/a.c"), "max(a, b) in /srv/USER/a.c");
    }
}
