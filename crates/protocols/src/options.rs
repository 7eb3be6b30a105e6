//! A read-only view of one part of the settings, so that each module reads its own keys.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use ipnet::IpNet;

/// A setting whose value cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{setting}: expected {expected}, found `{found}`")]
pub struct BadOption {
    /// The setting as [`Options::locate`] names it.
    pub setting: String,
    pub expected: String,
    pub found: String,
}

/// Keys are dotted paths below the view's root; a list's items are the keys `0`, `1` and so on.
/// Reading a key marks the setting as acted on.
pub trait Options {
    /// The scalar at `key`; `None` where it is absent or empty.
    fn text(&self, key: &str) -> Option<&str>;

    /// The names of the members or items under `key`, in written order. `""` is the root.
    fn children(&self, key: &str) -> Vec<String>;

    /// The setting's full name, with its file and line where known.
    fn locate(&self, key: &str) -> String;

    /// The scalars of the list at `key`; a lone scalar is a list of one.
    fn list(&self, key: &str) -> Vec<&str> {
        let items = self.children(key).into_iter().filter_map(|item| self.text(&format!("{key}.{item}")));
        self.text(key).into_iter().chain(items).collect()
    }

    fn bad(&self, key: &str, expected: &str) -> BadOption {
        let found = self.text(key).unwrap_or_default().to_owned();
        BadOption { setting: self.locate(key), expected: expected.to_owned(), found }
    }
}

impl dyn Options + '_ {
    pub fn parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, BadOption> {
        self.text(key).map(|text| parse(text).ok_or_else(|| self.bad(key, expected))).transpose()
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool, BadOption> {
        Ok(self.parsed(key, "yes or no", parse_flag)?.unwrap_or(default))
    }

    /// A count, or a size such as `100 KiB`.
    pub fn size<T: TryFrom<u64>>(&self, key: &str, default: T) -> Result<T, BadOption> {
        let parse = |text: &str| T::try_from(parse_size(text)?).ok();
        Ok(self.parsed(key, "a number or a size such as 100 KiB, within range", parse)?.unwrap_or(default))
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)], default: T) -> Result<T, BadOption> {
        let Some(text) = self.text(key) else { return Ok(default) };
        choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
            self.bad(key, &format!("one of {}", names.join(", ")))
        })
    }
}

pub fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "yes" | "true" | "on" | "1" => Some(true),
        "no" | "false" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Bytes, from text such as `4096`, `32mb` or `1.5 GiB`. Every unit is a power of 1,024.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale: u64 = match unit.trim() {
        "" | "b" => return number.parse().ok(),
        "kb" | "kib" => 1 << 10,
        "mb" | "mib" => 1 << 20,
        "gb" | "gib" => 1 << 30,
        _ => return None,
    };
    number.parse::<f64>().ok().map(|number| (number * scale as f64) as u64)
}

/// A network such as `10.0.0.0/8`, or one address.
pub fn parse_network(text: &str) -> Option<IpNet> {
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()
}

/// A feature set to `yes`, `no` or `auto`, which is off until a rule needs it.
pub struct OnDemand {
    on: AtomicBool,
    /// The setting that forbids it.
    refused_by: Option<String>,
}

impl OnDemand {
    pub fn read(options: &dyn Options, key: &str) -> Result<Self, BadOption> {
        let parse = |text: &str| if text == "auto" { Some(None) } else { parse_flag(text).map(Some) };
        let chosen = options.parsed(key, "yes, no or auto", parse)?.flatten();
        Ok(Self { on: (chosen == Some(true)).into(), refused_by: (chosen == Some(false)).then(|| options.locate(key)) })
    }

    pub fn demand(&self) -> Result<(), String> {
        if let Some(setting) = &self.refused_by {
            return Err(format!("this keyword is turned off by {setting}"));
        }
        self.on.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn is_on(&self) -> bool {
        self.on.load(Ordering::Relaxed)
    }
}

/// Settings that a module builds from its part of the tree.
pub trait Configure: Sized + Send + Sync + 'static {
    fn configure(options: &dyn Options) -> Result<Self, BadOption>;
}

impl Configure for () {
    fn configure(_: &dyn Options) -> Result<Self, BadOption> {
        Ok(())
    }
}

/// Settings with nothing set.
pub struct NoOptions;

impl Options for NoOptions {
    fn text(&self, _: &str) -> Option<&str> {
        None
    }

    fn children(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn locate(&self, key: &str) -> String {
        key.to_owned()
    }
}

/// Settings given as a table of dotted keys and values.
impl<const N: usize> Options for [(&str, &str); N] {
    fn text(&self, key: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == key).map(|&(_, value)| value)
    }

    fn children(&self, key: &str) -> Vec<String> {
        let prefix = if key.is_empty() { String::new() } else { format!("{key}.") };
        let below = self.iter().filter_map(|(name, _)| name.strip_prefix(&prefix)?.split('.').next());
        let mut names: Vec<String> = below.map(str::to_owned).collect();
        names.dedup();
        names
    }

    fn locate(&self, key: &str) -> String {
        key.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_by_kind() {
        let options: &dyn Options = &[("a", "1.5 KiB"), ("b", "Off"), ("c.0", "x"), ("c.1", "y")];
        assert_eq!(options.size("a", 0), Ok(1536_u32));
        assert_eq!(options.size("absent", 7), Ok(7_u8));
        assert_eq!(options.flag("b", true), Ok(false));
        assert_eq!(options.list("c"), ["x", "y"]);
    }

    #[test]
    fn a_bad_value_names_the_setting_and_what_would_do() {
        let options: &dyn Options = &[("mode", "fats"), ("limit", "300")];
        let error = options.choice("mode", &[("fast", 1), ("slow", 2)], 1).unwrap_err();
        assert_eq!(error.to_string(), "mode: expected one of fast, slow, found `fats`");
        assert!(options.size("limit", 0_u8).is_err());
    }
}
