package workspace

import (
	"fmt"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
)

// Encoding returns the character encoding with a name of IANA's, or else of the web's.
// The order matters: to the web, ISO-8859-1 means windows-1252.
func Encoding(name string) (encoding.Encoding, error) {
	found, err := ianaindex.IANA.Encoding(name)
	if err != nil || found == nil {
		found, err = htmlindex.Get(name)
	}
	if err != nil || found == encoding.Replacement {
		return nil, fmt.Errorf("there is no encoding %.40q; give a name such as shift_jis, windows-1252, gbk or utf-16le", name)
	}
	return found, nil
}
