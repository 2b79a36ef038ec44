//! How bad a flaw is.

crate::spelled_enum! {
    /// How bad a flaw is. The cases are in rising order.
    #[derive(Default)]
    pub enum Severity {
        /// Nobody has rated it.
        #[default]
        Unknown = "unknown",
        /// A CVSS score below 4.
        Low = "low",
        /// A CVSS score from 4.
        Medium = "medium",
        /// A CVSS score from 7.
        High = "high",
        /// A CVSS score from 9.
        Critical = "critical",
    }
}

impl Severity {
    /// All cases, the worst first.
    pub const WORST_FIRST: [Self; 5] = [
        Self::Critical,
        Self::High,
        Self::Medium,
        Self::Low,
        Self::Unknown,
    ];

    /// Reads a scanner's word in any letter case, or a CVSS score.
    pub fn read(text: &str) -> Self {
        match text.trim().to_ascii_lowercase().as_str() {
            "negligible" => Self::Low,
            "moderate" => Self::Medium,
            "important" => Self::High,
            word => match word.parse() {
                Ok(score) => Self::of_score(score),
                Err(_) => Self::from_word(word).unwrap_or_default(),
            },
        }
    }

    /// Rates a CVSS score.
    pub fn of_score(score: f64) -> Self {
        match score {
            9.0.. => Self::Critical,
            7.0.. => Self::High,
            4.0.. => Self::Medium,
            0.0.. => Self::Low,
            _ => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_scores_are_read_as_scanners_write_them() {
        let read = ["CRITICAL", " Moderate", "7.0", "3.9", "dire"].map(Severity::read);
        let words = ["critical", "medium", "high", "low", "unknown"];
        assert_eq!(read.map(Severity::as_str), words);
    }
}
