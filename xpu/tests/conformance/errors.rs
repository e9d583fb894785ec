//! Every domain's error becomes the facade's with `?`.

#![cfg(all(feature = "collectives", feature = "npu", feature = "pim"))]

use xpu::{Error, blas, collectives, npu, pim};

#[test]
fn a_domain_s_error_keeps_its_message_its_blame_and_its_type() {
    let error = Error::from(pim::Error::Shape("too short".into()));
    assert_eq!(error.to_string(), "too short");
    assert!(error.is_bad_input());
    assert!(matches!(error.downcast_ref(), Some(pim::Error::Shape(_))));
    assert!(error.downcast_ref::<blas::Error>().is_none());

    let failed = collectives::Error::System { action: "bind".into(), cause: "no port".into() };
    assert!(!Error::from(failed).is_bad_input());
}

#[test]
fn a_device_s_error_comes_back_as_it_was() {
    let original = || Error::Range { start: 2, end: 9, length: 4 };
    let converted: [Error; 4] = [
        blas::Error::from(original()).into(),
        collectives::Error::from(original()).into(),
        npu::Error::from(original()).into(),
        pim::Error::from(blas::Error::from(original())).into(),
    ];
    assert!(converted.iter().all(|error| matches!(error, Error::Range { end: 9, .. })));
}
