//! The processor features that go beyond baseline x86-64.

bitflags::bitflags! {
    /// The extensions that generated code may use.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Features: u8 {
        /// `popcnt`
        const POPCNT = 1;
        /// `roundss` and `roundsd`
        const SSE4_1 = 1 << 1;
        /// `lzcnt`
        const LZCNT = 1 << 2;
        /// `tzcnt`, `andn`, `blsr` and their kin.
        const BMI = 1 << 3;
        /// `shlx`, `rorx`, `bzhi` and their kin.
        const BMI2 = 1 << 4;
    }
}

impl Features {
    /// Those that a list in LLVM's form, such as `+sse2,+bmi,-avx`, turns on.
    pub fn from_list(list: &str) -> Features {
        let enabled = list.split(',').filter_map(|feature| feature.strip_prefix('+'));
        enabled.filter_map(|name| Features::from_name(&name.to_uppercase().replace('.', "_"))).collect()
    }

    /// Those of a level of the x86-64 psABI, or of this machine for `native`.
    pub fn of_cpu(name: &str) -> Option<Features> {
        match name {
            "x86-64" => Some(Features::empty()),
            "x86-64-v2" => Some(Features::POPCNT | Features::SSE4_1),
            "x86-64-v3" | "x86-64-v4" => Some(Features::all()),
            #[cfg(target_arch = "x86_64")]
            "native" => {
                let detected = [
                    (Features::POPCNT, is_x86_feature_detected!("popcnt")),
                    (Features::SSE4_1, is_x86_feature_detected!("sse4.1")),
                    (Features::LZCNT, is_x86_feature_detected!("lzcnt")),
                    (Features::BMI, is_x86_feature_detected!("bmi1")),
                    (Features::BMI2, is_x86_feature_detected!("bmi2")),
                ];
                Some(detected.into_iter().filter_map(|(feature, present)| present.then_some(feature)).collect())
            }
            _ => None,
        }
    }
}
