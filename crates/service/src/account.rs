//! The user and group that a sensor runs as once capture is open.

use std::ffi::CString;
use std::io;
use std::path::Path;
use std::sync::Once;

use nix::unistd::{self, AccessFlags, Gid, Group, Uid, User};
use protocols::Options;

use crate::{Mode, failed};

pub struct Account {
    /// As the user named it.
    name: String,
    user: Uid,
    group: Gid,
    further_groups: Vec<Gid>,
    /// Whether threads may have to raise their priority as they start.
    sets_priorities: bool,
    warning: Once,
}

impl Account {
    /// Reads `run-as`. Each of its keys is a name or a number.
    pub fn read(options: &dyn Options) -> io::Result<Option<Self>> {
        let (user_name, group_name) = (options.text("run-as.user"), options.text("run-as.group"));
        let Some(name) = user_name.or(group_name) else { return Ok(None) };
        let unknown = |kind, name| io::Error::other(format!("cannot run as `{name}`: there is no such {kind}"));
        let user = user_name.map(|name| {
            let found = name.parse().map_or_else(|_| User::from_name(name), |id| User::from_uid(Uid::from_raw(id)))?;
            found.ok_or_else(|| unknown("user", name))
        });
        let group = group_name.map(|name| match name.parse() {
            Ok(id) => Ok(Gid::from_raw(id)),
            Err(_) => Group::from_name(name)?.map(|group| group.gid).ok_or_else(|| unknown("group", name)),
        });
        let user = user.transpose()?;
        let group = group.transpose()?.or(user.as_ref().map(|user| user.gid)).unwrap_or_else(Gid::current);
        let further_groups = match &user {
            Some(user) => unistd::getgrouplist(&CString::new(&user.name[..])?, group)?,
            None => vec![group],
        };
        let user = user.map_or_else(Uid::current, |user| user.uid);
        let sets_priorities = options.flag("threading.set-cpu-affinity", false).map_err(io::Error::other)?;
        // A service manager may have done it already.
        let is_there = !Uid::effective().is_root() && (user, group) == (Uid::effective(), Gid::effective());
        Ok((!is_there).then(|| Self {
            name: name.to_owned(),
            user,
            group,
            further_groups,
            sets_priorities,
            warning: Once::new(),
        }))
    }

    /// Hands over a file or folder that the process has just made.
    pub fn own(&self, path: &Path) -> io::Result<()> {
        std::os::unix::fs::lchown(path, Some(self.user.as_raw()), Some(self.group.as_raw())).map_err(failed(format!(
            "give {} to {}",
            path.display(),
            self.name
        )))
    }

    /// Has `create` make its files in `folder` as this account, so that they can be rotated and reopened later.
    /// Where the account may not write there, they are made with the present privileges.
    pub fn creating_in<T>(&self, folder: &Path, create: impl FnOnce() -> T) -> io::Result<T> {
        let (user, group) = (Uid::effective(), Gid::effective());
        let switch_back = || unistd::seteuid(user).and(unistd::setegid(group));
        let switched = unistd::setgroups(&self.further_groups).and_then(|()| unistd::setegid(self.group));
        switched.and_then(|()| unistd::seteuid(self.user)).map_err(self.refusal())?;
        if unistd::eaccess(folder, AccessFlags::W_OK | AccessFlags::X_OK).is_err() {
            let name = &self.name;
            self.warning.call_once(|| {
                log::warn!("{name} may not write to {}, so no log can be begun or rotated later", folder.display())
            });
            switch_back()?;
        }
        let created = create();
        switch_back()?;
        Ok(created)
    }

    /// Becomes this account for good. The calling thread and those that it starts keep what they need to open an
    /// interface again, if the run is live. All other threads keep nothing.
    pub fn enter(&self, mode: &Mode) -> io::Result<()> {
        let switch = || {
            unistd::setgroups(&self.further_groups)?;
            unistd::setgid(self.group)?;
            Ok(unistd::setuid(self.user)?)
        };
        keeping_capabilities(mode, self.sets_priorities, switch).map_err(self.refusal())?;
        log::debug!("now running as user {} and group {}", self.user, self.group);
        Ok(())
    }

    fn refusal<E: Into<io::Error>>(&self) -> impl FnOnce(E) -> io::Error {
        failed(format!("run as `{}`", self.name))
    }
}

#[cfg(target_os = "linux")]
fn keeping_capabilities(mode: &Mode, sets_priorities: bool, switch: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    use rustix::thread::{self, CapabilitySet, CapabilitySets};
    let mut needed = CapabilitySet::empty();
    if let Mode::Live(method) = *mode {
        needed = CapabilitySet::NET_RAW | CapabilitySet::NET_ADMIN;
        needed.set(CapabilitySet::BPF | CapabilitySet::IPC_LOCK, method == "af-xdp");
        needed.set(CapabilitySet::SYS_NICE, sets_priorities);
    }
    let kept = thread::capabilities(None)?.permitted & needed;
    thread::set_keep_capabilities(true)?;
    switch()?;
    thread::set_keep_capabilities(false)?;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?;
    Ok(thread::set_no_new_privs(true)?)
}

#[cfg(not(target_os = "linux"))]
fn keeping_capabilities(_: &Mode, _: bool, switch: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    switch()
}
