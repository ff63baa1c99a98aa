// Package configfile reads a Kubernetes-style configuration file however it was saved:
// YAML or JSON, UTF-8 or UTF-16 with a byte-order mark, any line ending, among other documents.
package configfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// MaxSize limits the size of a file. It is the same as the limit of a ConfigMap.
const MaxSize = 1 << 20

var newline = []byte("\n")

// Document is one object of a file.
type Document struct {
	metav1.TypeMeta
	// JSON is the whole object.
	JSON []byte
}

// Read returns the file's one document of a kind. Its errors do not repeat the path.
func Read(path, kind string) (Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return Document{}, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	return Parse(file, kind)
}

// Parse returns the one document of a kind.
func Parse(r io.Reader, kind string) (Document, error) {
	text, err := ReadText(r, MaxSize)
	if err != nil {
		return Document{}, err
	}
	var found []Document
	var others []string
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number, offset := 1, 0; ; number++ {
		var document Document
		part, err := reader.Read()
		if err == nil {
			offset += max(bytes.Index(text[offset:], bytes.TrimSuffix(part, newline)), 0)
			document, err = parseDocument(part)
			if err != nil {
				// Leading newlines make the parser count lines from the top of the file.
				_, err = parseDocument(append(bytes.Repeat(newline, bytes.Count(text[:offset], newline)), part...))
			}
			offset = min(offset+len(part), len(text))
		}
		switch {
		case errors.Is(err, io.EOF):
			return exactlyOne(found, others, kind)
		case err != nil:
			return Document{}, fmt.Errorf("document %d: %w", number, err)
		case document.Kind == kind:
			found = append(found, document)
		case document.Kind != "":
			others = append(others, document.Kind)
		case string(document.JSON) != "null":
			return Document{}, fmt.Errorf("document %d has no kind: add `kind: %s`, or remove the `---` above it", number, kind)
		}
	}
}

// ReadText returns a text as UTF-8 with Unix line endings. The limit is a whole number of MiB.
func ReadText(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), newline), []byte("\r"), newline), nil
}

func parseDocument(text []byte) (document Document, err error) {
	document.JSON, err = yaml.YAMLToJSONStrict(text)
	if err != nil {
		return document, err
	}
	if err := json.Unmarshal(document.JSON, &document.TypeMeta); err != nil {
		return document, errors.New("want an object with the strings apiVersion and kind")
	}
	return document, nil
}

func exactlyOne(found []Document, others []string, kind string) (Document, error) {
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Document{}, fmt.Errorf("%d documents have kind %s: keep one", len(found), kind)
	case len(others) > 0:
		return Document{}, fmt.Errorf("no document has kind %s; found %q", kind, others)
	}
	return Document{}, fmt.Errorf("the file is empty; want a %s", kind)
}
