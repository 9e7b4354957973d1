package leveret

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// A CertificateField is a part of a client's certificate that can name its user.
type CertificateField string

// The subject, its common name, and the first alternative name of three kinds.
const (
	DistinguishedName CertificateField = "distinguished-name"
	CommonName        CertificateField = "common-name"
	DNSName           CertificateField = "dns"
	EmailAddress      CertificateField = "email"
	URI               CertificateField = "uri"
)

// UnmarshalText accepts the value of one of the constants.
func (f *CertificateField) UnmarshalText(text []byte) error {
	field := CertificateField(text)
	if !slices.Contains([]CertificateField{DistinguishedName, CommonName, DNSName, EmailAddress, URI}, field) {
		return fmt.Errorf("%q is not distinguished-name, common-name, dns, email or uri", text)
	}
	*f = field
	return nil
}

// of returns the field's value, or nothing if the certificate has none.
func (f CertificateField) of(cert *x509.Certificate) string {
	switch {
	case f == DistinguishedName:
		return distinguishedName(cert.RawSubject)
	case f == CommonName:
		return cert.Subject.CommonName
	case f == DNSName && len(cert.DNSNames) > 0:
		return cert.DNSNames[0]
	case f == EmailAddress && len(cert.EmailAddresses) > 0:
		return cert.EmailAddresses[0]
	case f == URI && len(cert.URIs) > 0:
		return cert.URIs[0].String()
	}
	return ""
}

// attributeNames are for usual attributes that package pkix would write in hexadecimal.
var attributeNames = map[string]string{
	"0.9.2342.19200300.100.1.1":  "UID",
	"0.9.2342.19200300.100.1.25": "DC",
	"1.2.840.113549.1.9.1":       "EMAILADDRESS",
}

// distinguishedName writes a subject as RFC 4514 says: the certificate's own order, reversed.
func distinguishedName(raw []byte) string {
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(raw, &subject); err != nil {
		return ""
	}
	var parts []string
	for _, set := range slices.Backward(subject) {
		var attributes []string
		for _, attribute := range set {
			attributes = append(attributes, attributeText(attribute))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

func attributeText(attribute pkix.AttributeTypeAndValue) string {
	name := attributeNames[attribute.Type.String()]
	if value, ok := attribute.Value.(string); ok && name != "" {
		return name + strings.TrimPrefix(pkix.Name{CommonName: value}.String(), "CN") // for its escaping
	}
	return pkix.RDNSequence{{attribute}}.String()
}
