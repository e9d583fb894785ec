//! The file names of ROCm's libraries, the likeliest first.

/// A release of ROCm.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Release(pub(super) u32, pub(super) u32);

impl Release {
    /// Its own mark in Windows' names, then those of the rest of its major version: the runtime
    /// comes with the display driver, and the compiler with an SDK that may be older or newer.
    fn marks(self) -> impl Iterator<Item = String> {
        let Self(major, minor) = self;
        let others = (0..10).rev().filter(move |&other| other != minor);
        [minor].into_iter().chain(others).map(move |minor| format!("{major:02}{minor:02}"))
    }
}

#[cfg_attr(feature = "hip-link", allow(dead_code))]
pub(super) fn runtime(is_windows: bool) -> [String; 3] {
    if is_windows {
        return ["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"].map(str::to_owned);
    }
    [7, 6, 5].map(|major| format!("libamdhip64.so.{major}"))
}

pub(super) fn compiler(is_windows: bool, release: Release) -> Vec<String> {
    if is_windows {
        return release.marks().map(|mark| format!("hiprtc{mark}.dll")).collect();
    }
    vec![format!("libhiprtc.so.{}", release.0)]
}

pub(super) fn code_object_manager(is_windows: bool, release: Release) -> Vec<String> {
    let version = if release >= Release(6, 4) { 3 } else { 2 };
    if is_windows {
        let marked = release.marks().map(|mark| format!("amd_comgr{mark}.dll"));
        let plain = [format!("amd_comgr_{version}.dll"), "amd_comgr.dll".to_owned()];
        return marked.chain(plain).collect();
    }
    vec![format!("libamd_comgr.so.{version}")]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_has_the_names_of_its_own_releases() {
        assert_eq!(runtime(true)[2], "amdhip64.dll");
        assert_eq!(compiler(true, Release(6, 2))[0], "hiprtc0602.dll");
        assert!(compiler(true, Release(6, 4)).contains(&"hiprtc0602.dll".to_owned()));
        assert!(code_object_manager(true, Release(7, 1)).contains(&"amd_comgr.dll".to_owned()));
        assert_eq!(compiler(false, Release(6, 2)), ["libhiprtc.so.6"]);
        assert_eq!(code_object_manager(false, Release(6, 4)), ["libamd_comgr.so.3"]);
    }
}
