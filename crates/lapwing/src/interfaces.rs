//! The flags that name interfaces: `-i`, and one for each capture method.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};
use engine::methods::{METHODS, Method, NFQUEUE};

const INTERFACE: &str = "interface";

#[derive(Debug, Default)]
pub struct Interfaces {
    /// `None` unless the run is live.
    pub method: Option<&'static Method>,
    pub names: Vec<String>,
}

impl clap::Args for Interfaces {
    fn augment_args(command: Command) -> Command {
        let flag = |id| Arg::new(id).value_name("IFACE").action(ArgAction::Append).conflicts_with("captures");
        let methods = METHODS.iter().map(|method| {
            if method.flag == NFQUEUE {
                return flag(NFQUEUE).short('q').value_name("QUEUE").conflicts_with(INTERFACE).help(method.help);
            }
            let optional = flag(method.flag).num_args(0..=1).require_equals(true);
            optional.long(method.flag).help(method.help)
        });
        let any = flag(INTERFACE).short('i').help("Capture on an interface; may be repeated");
        command.args([any].into_iter().chain(methods).map(|arg| arg.help_heading("Input")))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Interfaces {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut chosen = METHODS.iter().filter(|method| matches.contains_id(method.flag));
        let method = chosen.next().or(METHODS.first().filter(|_| matches.contains_id(INTERFACE)));
        if let Some((one, other)) = method.zip(chosen.next()) {
            let [one, other] =
                [one, other].map(|it| format!("{}{}", if it.flag == NFQUEUE { "-" } else { "--" }, it.flag));
            let message = format!("{one} and {other} cannot be used together\n");
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
        }
        let flags = method.map(|method| method.flag).into_iter().chain([INTERFACE]);
        let names = flags.filter_map(|flag| matches.get_many::<String>(flag)).flatten();
        Ok(Self { method, names: names.filter(|name| !name.is_empty()).cloned().collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
